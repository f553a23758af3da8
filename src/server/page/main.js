// The frame of the page: its views, its keys and its theme.

import { CHANGED, get, signOut } from "./api.js";
import { attempt, button, empty, explain, fill, h, icon, route } from "./dom.js";
import { filesView } from "./files.js";
import { graphView } from "./graph.js";
import { historyView } from "./history.js";
import { inboxView } from "./inbox.js";
import { referenceView } from "./reference.js";
import { statusView, verdictBadge } from "./status.js";
import { tasksView } from "./tasks.js";

/** @type {Record<string, (visit: import("./api.js").Visit) => Promise<HTMLElement>>} */
const VIEWS = {
  tasks: tasksView,
  files: filesView,
  graph: graphView,
  history: historyView,
  status: statusView,
  inbox: inboxView,
  api: referenceView,
};
const TABS = /** @type {const} */ (["tasks", "files", "graph", "history", "status", "inbox"]);
const KEYS = [
  ["1 to 6", "Go to a view"],
  ["n", "Start a new task"],
  ["/", "Go to the view's text field"],
  ["Enter", "Send the task; with Shift, a new line"],
  ["y, d", "Approve or decline what is asked"],
  ["Ctrl S", "Save the file"],
  ["Esc", "Leave a field"],
  ["?", "Show these keys"],
];

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const verdict = h("a", { href: route("status"), id: "verdict" });
const pending = h("span", "count");
let leaving = new AbortController();

/** @param {import("./api.js").Project} project */
async function show(project) {
  takeKeyFromLink();
  const [, named, ...rest] = location.hash.split("/");
  const usual = ["/docs", "/redoc"].includes(location.pathname) ? "api" : "tasks";
  const name = Object.keys(VIEWS).includes(named) ? named : usual;
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  for (const tab of part("views").children) {
    tab.setAttribute("aria-current", tab.getAttribute("href") === route(name) ? "page" : "false");
  }
  const slow = setTimeout(() => signal.aborted || fill(part("view"), h("div", "spinner")), 200);
  let view;
  try {
    view = await VIEWS[name]({ thing: decodeURIComponent(rest.join("/")), project, signal });
  } catch (error) {
    view = empty("That cannot be shown", explain(error));
  }
  clearTimeout(slow);
  if (signal.aborted) return;
  fill(part("view"), view);
  /** @type {?HTMLElement} */
  const first = matchMedia("(hover: hover)").matches ? view.querySelector("[data-first]") : null;
  (first ?? part("view")).focus({ preventScroll: true });
}

function takeKeyFromLink() {
  const key =
    new URLSearchParams(location.hash.slice(1)).get("key") ??
    new URLSearchParams(location.search).get("api_key");
  if (!key) return;
  sessionStorage.setItem("key", key);
  history.replaceState(null, "", location.pathname);
}

async function refresh() {
  const [judged, inbox] = await Promise.all([get("verdict"), get("inbox")]);
  fill(verdict, verdictBadge(judged.verdict));
  fill(pending, inbox.items.length > 0 && String(inbox.items.length));
}

function switchTheme() {
  const isDark = getComputedStyle(document.documentElement).colorScheme === "dark";
  document.documentElement.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", document.documentElement.dataset.theme);
}

function showKeys() {
  const rows = KEYS.flatMap(([key, use]) => [h("dt", {}, h("kbd", {}, key)), h("dd", {}, use)]);
  const reference = h("a", { href: route("api"), onclick: () => dialog.close() }, "REST API");
  /** @type {HTMLDialogElement} */
  const dialog = h(
    "dialog",
    { class: "card", "aria-label": "Keys", onclose: () => dialog.remove() },
    h("h2", {}, "Keys"),
    h("dl", "facts", rows),
    h(
      "div",
      "row spread",
      reference,
      button("Sign out", signOut),
      button("Close", () => dialog.close()),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (target.matches("textarea, select, input:not([type=checkbox], [type=radio])")) {
    if (event.key === "Escape") target.blur();
    return;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat) return;
  if (document.querySelector("dialog")) return;
  /** @type {?HTMLElement} */
  const bound = document.querySelector(`[aria-keyshortcuts="${CSS.escape(event.key)}"]`);
  if (event.key === "n") location.hash = route("tasks", "new");
  else if (!bound) return;
  else if (bound.matches("input, textarea")) bound.focus();
  else bound.click();
  event.preventDefault();
}

function buildFrame() {
  const tab = (/** @type {typeof TABS[number]} */ name, /** @type {number} */ place) => {
    const label = h("span", {}, name[0].toUpperCase() + name.slice(1));
    const attributes = { href: route(name), "aria-keyshortcuts": place + 1 };
    return h("a", attributes, icon(name), label, name === "inbox" && pending);
  };
  fill(part("views"), TABS.map(tab));
  const keys = {
    class: "quiet",
    "aria-label": "Keys",
    "aria-keyshortcuts": "?",
    onclick: showKeys,
  };
  const theme = { class: "quiet", "aria-label": "Switch theme", onclick: switchTheme };
  fill(part("corner"), verdict, h("button", keys, icon("keys")), h("button", theme, icon("theme")));
}

async function start() {
  takeKeyFromLink();
  if (!sessionStorage.getItem("key")) return signOut();
  document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "";
  buildFrame();
  const project = await get("project");
  part("project").textContent = project.name;
  document.title = `${project.name} · SnapContext`;
  addEventListener("hashchange", () => show(project));
  addEventListener("keydown", onKey);
  // Judging the verdict reads the whole tree, so a burst of changes asks once.
  let soon = 0;
  const refreshSoon = () => {
    clearTimeout(soon);
    soon = window.setTimeout(() => refresh().catch(() => fill(verdict)), 300);
  };
  document.addEventListener(CHANGED, refreshSoon);
  addEventListener("focus", refreshSoon);
  refreshSoon();
  await show(project);
}

attempt(start);
