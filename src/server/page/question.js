// A question that waits for the user.

import { send } from "./api.js";
import { diffView } from "./diff.js";
import { button, h, spelled } from "./dom.js";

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
    onkeydown: (/** @type {KeyboardEvent} */ { key, isComposing }) =>
      key === "Enter" && !isComposing && decline(),
  });
  const approve = () => reply({ answer: "yes", hunks: kept.includes(false) ? kept : null });
  const [yes, no] = [button("Approve", approve, "primary"), button("Decline", decline)];
  yes.setAttribute("aria-keyshortcuts", "y");
  no.setAttribute("aria-keyshortcuts", "d");
  const approveForGood = () => {
    if (!kept.includes(false)) return reply({ answer: "always" });
    throw new Error("Always applies every part. Approve applies the ticked ones.");
  };
  const forGood = always && button("Always", approveForGood);
  return h(
    "section",
    { class: "card question", "aria-label": title },
    h("h3", { role: "alert" }, spelled(title)),
    hunks > 0 ? diffView(spelled(detail), kept) : h("pre", {}, spelled(detail)),
    notes.map((note) => h("p", "warn small", spelled(note))),
    h("div", "row wrap", yes, forGood, no, reason),
    always && h("p", "dim small", `Always saves: ${spelled(always)}`),
  );
}
