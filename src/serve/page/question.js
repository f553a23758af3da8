// A question that waits for the user.

import { send } from "./api.js";
import { diffView } from "./diff.js";
import { button, h } from "./dom.js";

/**
 * @param {string} task
 * @param {import("./api.js").Question} question
 */
export function questionCard(task, { id, title, detail, hunks, notes, always }) {
  const kept = Array.from({ length: hunks }, () => true);
  const reply = (/** @type {object} */ answer) =>
    send(`tasks/${task}/approve`, { question: id, ...answer });
  const decline = () => reply({ answer: "no", reason: reason.value });
  /** @type {HTMLInputElement} */
  const reason = h("input", {
    "aria-label": "What to do instead",
    placeholder: "Or say what to do instead",
    onkeydown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && decline(),
  });
  const approve = () => reply({ answer: "yes", hunks: kept.includes(false) ? kept : null });
  const [yes, no] = [button("Approve", approve, "primary"), button("Decline", decline)];
  yes.setAttribute("aria-keyshortcuts", "y");
  no.setAttribute("aria-keyshortcuts", "d");
  const forGood = always && button("Always", () => reply({ answer: "always" }));
  return h(
    "section",
    { class: "card question", "aria-label": title },
    h("h3", { role: "alert" }, spelled(title)),
    hunks > 0 ? diffView(spelled(detail), kept) : h("pre", {}, spelled(detail)),
    notes.map((note) => h("p", "warn small", spelled(note))),
    h("div", "row wrap", yes, forGood, no, reason),
    always && h("p", "dim small", `Always saves: ${always}`),
  );
}

/**
 * Spells out the characters that could hide or reorder what is being approved.
 * @param {string} text
 */
function spelled(text) {
  const hidden = /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}]/gu;
  return text.replace(hidden, (found) => `\\u{${found.charCodeAt(0).toString(16)}}`);
}
