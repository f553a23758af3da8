// Where a task is written.

import { send } from "./api.js";
import { h, route } from "./dom.js";

const KINDS = [
  ["run", "Edit", "Make the change"],
  ["test_loop", "Edit and test", "Retry until the tests pass"],
  ["plan", "Plan", "Split a large job into checked steps"],
  ["question", "Ask", "Answer, and change nothing"],
];

/**
 * @param {import("./api.js").Project} project
 * @param {() => Promise<?string | undefined>} conversation the one to go on with
 */
export function composer(
  project,
  conversation,
  placeholder = "Describe a change, or ask about the code",
) {
  /** @type {HTMLTextAreaElement} */
  const text = h("textarea", {
    rows: 2,
    placeholder,
    "aria-label": "Task",
    "aria-keyshortcuts": "/",
    oninput: () => sessionStorage.setItem("draft", text.value),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    },
  });
  text.value = sessionStorage.getItem("draft") ?? "";
  const chosen = sessionStorage.getItem("kind") ?? "run";
  const kinds = KINDS.map(([value, label, title]) => {
    const onchange = () => sessionStorage.setItem("kind", value);
    const choice = h("input", {
      type: "radio",
      name: "kind",
      value,
      checked: value === chosen,
      onchange,
    });
    return h("label", { title }, choice, h("span", {}, label));
  });
  /** @type {HTMLInputElement} */
  const ask = h("input", {
    type: "checkbox",
    checked: sessionStorage.getItem("ask") !== "false",
    onchange: () => sessionStorage.setItem("ask", String(ask.checked)),
  });
  const asking = project.confirms_edits ? "Confirm edits" : "Allow questions";
  const submit = h("button", "primary end", "Send");

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (!text.value.trim() || submit.disabled) return;
    const kind = new FormData(form).get("kind");
    submit.disabled = true;
    try {
      const earlier = kind === "plan" ? null : await conversation();
      const task = { task: text.value, kind, ask: ask.checked, conversation: earlier };
      const accepted = await send("query", task);
      sessionStorage.removeItem("draft");
      location.hash = route("tasks", accepted.task_id);
    } finally {
      submit.disabled = false;
    }
  }
  const form = h(
    "form",
    { class: "card composer", onsubmit },
    text,
    h(
      "div",
      "row wrap",
      h("div", { class: "segments", role: "radiogroup", "aria-label": "Kind of task" }, kinds),
      project.may_ask && h("label", "row small dim", ask, asking),
      submit,
    ),
  );
  return form;
}
