// Takes the key from the link or the form. It is kept for this tab alone, since another program
// may later listen on the same port.

const form = /** @type {HTMLFormElement} */ (document.querySelector("form"));
const field = /** @type {HTMLInputElement} */ (form.querySelector("input"));
const complaint = /** @type {HTMLElement} */ (form.querySelector("[role=alert]"));

/** @param {string} key */
async function signIn(key) {
  try {
    const headers = { Authorization: `Bearer ${key}` };
    const response = await fetch("/api/v1/session", { method: "POST", headers });
    if (response.status === 401) throw new Error("That key is wrong.");
    if (!response.ok) throw new Error((await response.json()).detail);
    if (!document.cookie.includes("snapcontext_page=")) throw new Error("This page needs cookies.");
    sessionStorage.setItem("key", key);
    location.reload();
  } catch (error) {
    sessionStorage.removeItem("key");
    complaint.textContent = error instanceof Error ? error.message : String(error);
  }
}

function useLink() {
  const linked =
    new URLSearchParams(location.hash.slice(1)).get("key") ??
    new URLSearchParams(location.search).get("api_key");
  if (linked) history.replaceState(null, "", location.pathname);
  const key = linked ?? sessionStorage.getItem("key");
  if (key) signIn(key);
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(field.value.trim());
});
addEventListener("hashchange", useLink);
useLink();

export {};
