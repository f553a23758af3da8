// The recorded steps, from this page and from every other front end.

import { get, send } from "./api.js";
import { diffView } from "./diff.js";
import { ago, badge, button, empty, fill, fold, h, toast } from "./dom.js";

/** @typedef {{id: number, run: string, task: string, label: string, kind: string, time: number, reverted_by: ?number, changes: import("./api.js").Change[]}} Step */

export async function historyView() {
  const column = h("div", "column");
  async function load() {
    /** @type {Step[][]} */
    const runs = [];
    for (const step of (await get("steps")).steps) {
      if (runs.at(-1)?.[0].run !== step.run) runs.push([]);
      runs.at(-1)?.push(step);
    }
    const cards = runs.map((steps) => {
      const [{ kind, task, time }] = steps;
      const title = h("h3", "clip", kind === "revert" ? "Undo" : task);
      const heading = h("div", "row", title, h("span", "dim small end", ago(time)));
      return h(
        "section",
        "card",
        heading,
        steps.map((step) => stepView(step, load)),
      );
    });
    const nothing = empty(
      "Nothing has been changed yet",
      "Each edit and command is recorded here, and can be undone.",
    );
    fill(column, h("h1", {}, "History"), cards.length > 0 ? cards : nothing);
  }
  await load();
  return h("div", "scroll", column);
}

/**
 * @param {Step} step
 * @param {() => Promise<void>} reload
 */
function stepView({ id, label, kind, changes, reverted_by }, reload) {
  const revert = async () => {
    const { notices } = await send(`steps/${id}/revert`);
    toast([`Reverted step ${id}.`, ...notices].join("\n"));
    await reload();
  };
  const paths = changes.map((change) => change.path).filter((path) => !label.includes(path));
  const summary = [
    h("span", "dim", String(id)),
    h("span", "mono clip", [label, ...paths].join("  ")),
  ];
  const body = async () => diffView((await get(`steps/${id}/diff`)).diff);
  const action = reverted_by
    ? badge("reverted", "")
    : button(kind === "revert" ? "Redo" : "Revert", revert, "quiet");
  return h("div", "step", fold(summary, body), action);
}
