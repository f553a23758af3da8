// The Markdown that models write. There are no images, which would fetch an address of the
// model's choosing, and a link shows where it leads.

import { h } from "./dom.js";
import { highlighter } from "./highlight.js";

const INLINE = /`([^`\n]+)`|\*\*([^*\n]+)\*\*|\[([^[\]\n]+)\]\((https?:\/\/[^\s)]+)\)/g;
const ITEM = /^\s*(?:[-*+]|(\d+)[.)])\s+/;
const STARTS_A_BLOCK = /^\s*(```|#{1,6}\s|\||$)/;
/** @type {Record<string, string>} */
const EXTENSIONS = { python: "py", rust: "rs", javascript: "js", typescript: "ts", ruby: "rb" };

/** @param {string} text */
export function inline(text) {
  /** @type {(Node | string)[]} */
  const pieces = [];
  let done = 0;
  for (const found of text.matchAll(INLINE)) {
    const [whole, code, bold, label, href] = found;
    pieces.push(text.slice(done, found.index));
    if (code) pieces.push(h("code", {}, code));
    else if (bold) pieces.push(h("strong", {}, inline(bold)));
    else
      pieces.push(`${label} (`, h("a", { href, target: "_blank", rel: "noreferrer" }, href), ")");
    done = (found.index ?? 0) + whole.length;
  }
  return [...pieces, text.slice(done)];
}

/** @param {string} text */
export function markdown(text) {
  const lines = text.split(/\r?\n/);
  /** @type {HTMLElement[]} */
  const blocks = [];
  let at = 0;
  const takeWhile = (/** @type {(line: string) => boolean} */ fits) => {
    const start = at;
    while (at < lines.length && fits(lines[at])) at += 1;
    return lines.slice(start, at);
  };
  const runsOn = (/** @type {string} */ line) => !STARTS_A_BLOCK.test(line) && !ITEM.test(line);
  while (at < lines.length) {
    const line = lines[at];
    const [fence, item] = [/^\s*```(\w*)/.exec(line), ITEM.exec(line)];
    if (fence) {
      at += 1;
      const code = takeWhile((it) => !it.trimStart().startsWith("```")).join("\n");
      const coloured = highlighter(`.${EXTENSIONS[fence[1]] ?? fence[1]}`)(code);
      blocks.push(
        h(
          "pre",
          {},
          coloured.flatMap((pieces) => [...pieces, "\n"]),
        ),
      );
      at += 1;
    } else if (item) {
      const list = item[1] ? h("ol", { start: item[1] }) : h("ul");
      while (ITEM.test(lines[at] ?? "")) {
        const words = [lines[at++].replace(ITEM, ""), ...takeWhile(runsOn)];
        list.append(h("li", {}, inline(words.join(" "))));
      }
      blocks.push(list);
    } else if (line.trimStart().startsWith("|")) {
      blocks.push(table(takeWhile((it) => it.trimStart().startsWith("|"))));
    } else if (/^\s*#{1,6}\s/.test(line)) {
      blocks.push(h("h3", {}, inline(lines[at++].replace(/^\s*#+\s+/, ""))));
    } else if (line.trim()) {
      blocks.push(h("p", {}, inline(takeWhile(runsOn).join("\n"))));
    } else {
      at += 1;
    }
  }
  return blocks;
}

/** @param {string[]} lines */
function table(lines) {
  const rows = lines
    .filter((line) => !/^[\s|:-]+$/.test(line))
    .map((line, place) => {
      const cells = line
        .trim()
        .replace(/^\||\|$/g, "")
        .split("|");
      return h(
        "tr",
        {},
        cells.map((cell) => h(place ? "td" : "th", {}, inline(cell.trim()))),
      );
    });
  return h("table", {}, rows);
}
