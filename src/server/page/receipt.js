// What a proof found. Test names and quotes are shown as text.

import { h } from "./dom.js";

/** The lists of tests and places, each with its label. */
const LISTS = [
  ["witnesses", "Fail without the change, and pass with it"],
  ["weak_witnesses", "Of those, only failed to build before"],
  ["regressions", "Regressions"],
  ["new_failures", "New and failing"],
  ["retired", "Removed or weakened"],
  ["preexisting", "Failing as before"],
  ["flaky", "Flaky"],
  ["not_covered", "Not covered by any suite"],
  ["unnoticed", "No witness notices"],
];
const MOST_NAMED = 10;

/** @param {Record<string, any>} proof */
export function receiptView(proof) {
  const tone = { proven: "good", refuted: "bad" }[String(proof.level)] ?? "warn";
  const level = proof.level === "none" ? "nothing to prove" : proof.level;
  /** @type {{test: string}[]} */
  const tampered = proof.tampered;
  /** @type {{test: string, old: string, new: string}[]} */
  const changed = proof.changed_expectations;
  return h(
    "div",
    { class: "stack", "aria-label": "Receipt" },
    h("p", tone, `${level}: ${proof.reason}`),
    ...LISTS.map(([key, label]) => listed(label, proof[key])),
    listed(
      "Bent or hidden",
      tampered.map((it) => it.test),
    ),
    ...changed.slice(0, MOST_NAMED).map(expectationView),
  );
}

/**
 * @param {string} label
 * @param {string[]} items
 */
function listed(label, items) {
  const more = items.length > MOST_NAMED ? ` and ${items.length - MOST_NAMED} more` : "";
  const names = items.slice(0, MOST_NAMED).join(", ") + more;
  return items.length > 0 && h("p", "small", `${label}: `, h("span", "mono", names));
}

/** @param {{test: string, old: string, new: string}} changed */
function expectationView(changed) {
  const signed = (/** @type {string} */ sign, /** @type {string} */ text) =>
    text.split("\n").flatMap((line) => (line ? [`${sign} ${line}`] : []));
  const lines = [...signed("-", changed.old), ...signed("+", changed.new)];
  return h(
    "div",
    {},
    listed("Changed expectation", [changed.test]),
    h("pre", "mono small", lines.join("\n")),
  );
}
