// What agents propose to remember. Nothing here reaches a prompt until it is accepted.

import { get, send } from "./api.js";
import { ago, badge, button, empty, fileLink, fill, fold, h, spelled } from "./dom.js";

/** @typedef {{id: number, hash: string, text: string, kind: string, scope: string, source: string, created: number, stale: ?string, anchors: {path: string}[], details: ?{supersedes?: number[]}}} Proposal */

export async function inboxView() {
  const column = h("div", "column");
  async function load() {
    /** @type {Proposal[]} */
    const items = (await get("inbox")).items;
    const nothing = empty(
      "Nothing awaits your review",
      "What an agent proposes to remember is used only once you accept it here.",
    );
    fill(
      column,
      h("h1", {}, "Memory inbox"),
      items.length > 0 ? items.map((it) => card(it, load)) : nothing,
    );
  }
  await load();
  return h("div", "scroll", column);
}

/**
 * @param {Proposal} proposal
 * @param {() => Promise<void>} reload
 */
function card({ id, hash, text, kind, scope, source, created, stale, anchors, details }, reload) {
  const decide = (/** @type {boolean} */ approve) => () =>
    send(`inbox/${id}`, { approve, hash }).finally(reload);
  const paths = [...new Set(anchors.map((anchor) => anchor.path))];
  const replaced = details?.supersedes ?? [];
  return h(
    "section",
    "card",
    h(
      "div",
      "row wrap",
      badge(kind, ""),
      h("span", "dim small", `${scope} · from ${source} · ${ago(created)}`),
    ),
    h("p", "verbatim", spelled(text)),
    replaced.length > 0 && h("p", "warn small", `It replaces memory ${replaced.join(", ")}.`),
    stale && h("p", "warn small", stale),
    paths.length > 0 &&
      h(
        "div",
        "row wrap small",
        paths.map((path) => fileLink(path)),
      ),
    details !== null &&
      fold("Details", () => h("pre", {}, spelled(JSON.stringify(details, null, 2)))),
    h("div", "row", button("Accept", decide(true), "primary"), button("Reject", decide(false))),
  );
}
