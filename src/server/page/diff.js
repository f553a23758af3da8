// Shows a unified diff.

import { button, fileLink, fill, h } from "./dom.js";
import { highlighter } from "./highlight.js";

/** @typedef {{header: string, old: number, now: number, lines: string[]}} Hunk */
/** @typedef {{path: string, hunks: Hunk[], remark?: string}} FileDiff */

const LINES_AT_FIRST = 600;

/** @param {string} text */
function parse(text) {
  /** @type {FileDiff[]} */
  const files = [];
  // What a hunk still owes is counted, since a removed line may look like a file's header.
  let owed = 0;
  for (const line of text.split("\n")) {
    const file = files.at(-1);
    const header = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(line);
    if (header && file) {
      owed = Number(header[2] ?? 1) + Number(header[4] ?? 1);
      file.hunks.push({ header: line, old: Number(header[1]), now: Number(header[3]), lines: [] });
    } else if (line.startsWith("\\")) {
      file?.hunks.at(-1)?.lines.push(line);
    } else if (line.startsWith("# ")) {
      files.push({ path: "", hunks: [], remark: line.slice(2) });
    } else if (owed > 0) {
      owed -= line.startsWith(" ") ? 2 : 1;
      file?.hunks.at(-1)?.lines.push(line);
    } else if (line.startsWith("+++ ")) {
      files.push({ path: line.slice(4).replace(/^b\//, ""), hunks: [] });
    }
  }
  return files;
}

/**
 * @param {string} text
 * @param {boolean[]} [kept] when given, each hunk has a box that sets its entry
 */
export function diffView(text, kept) {
  const files = parse(text);
  if (files.length === 0) return [h("pre", {}, text)];
  // Nothing is held back from someone who is asked to approve it.
  let room = kept ? Infinity : LINES_AT_FIRST;
  return files.map((file) => {
    // A file's name may hold a line that looks like a remark.
    if (file.remark && file.hunks.length === 0) return h("p", "dim small", file.remark);
    const lines = file.hunks.flatMap((hunk) => hunk.lines);
    const total = (/** @type {string} */ sign) => lines.filter((it) => it[0] === sign).length;
    const body = h("div", "code");
    const show = () =>
      fill(
        body,
        file.hunks.map((it, at) => hunkView(file.path, it, at, kept)),
      );
    if (lines.length <= room) show();
    else fill(body, button(`Show ${lines.length} lines`, show, "quiet"));
    room -= lines.length;
    const sums = [h("span", "good", `+${total("+")}`), h("span", "bad", `−${total("-")}`)];
    return h("div", "diff", h("div", "row head", fileLink(file.path), sums), body);
  });
}

/**
 * @param {string} path
 * @param {Hunk} hunk
 * @param {number} place
 * @param {boolean[]} [kept]
 */
function hunkView(path, { header, old, now, lines }, place, kept) {
  const colour = highlighter(path);
  const rows = lines.map((line) => {
    if (line[0] === "\\") return h("div", "line dim", line.slice(2));
    const number = line[0] === "-" ? old : now;
    old += Number(line[0] !== "+");
    now += Number(line[0] !== "-");
    const kind = { "+": "added", "-": "removed" }[line[0]] ?? "";
    const attributes = { class: `line ${kind}`, "data-number": `${number} ${line[0]}` };
    return h("div", attributes, colour(line.slice(1).replace(/\r$/, ""))[0]);
  });
  const onchange = (/** @type {{target: HTMLInputElement}} */ { target }) => {
    if (kept) kept[place] = target.checked;
    view.classList.toggle("left-out", !target.checked);
  };
  const box = kept && kept.length > 1 && h("input", { type: "checkbox", checked: true, onchange });
  const label = box
    ? h("label", "marker", box, `Apply part ${place + 1}`)
    : h("div", "marker", header);
  const view = h("div", "hunk", (box || place > 0) && label, rows);
  return view;
}
