// Colours comments, strings, numbers and keywords, by rules that most languages share.

import { h } from "./dom.js";

const KEYWORDS = `as async await break case catch class const continue def default defer del do elif
  else end enum except export extends false False finally fn for from fun func function if impl
  import in interface is lambda let loop match mod mut new nil None not null or and package pass
  private protected pub public raise return self static struct super switch this throw trait true
  True try type use val var void where while with yield`.split(/\s+/);
const HASH_COMMENTS = /\.(py|pyi|rb|sh|bash|toml|ya?ml|pl|r|ex|exs)$/;
const SLASH_COMMENTS =
  /\.(rs|[cm]?[jt]sx?|go|java|kts?|swift|c|h|cc|cpp|hpp|cs|dart|php|scala|json|css)$/;
const CLASSES = ["comment", "string", "number", "keyword"];
const LONGEST = 400_000;

/** @param {string} path */
function grammar(path) {
  const comments = HASH_COMMENTS.test(path) ? /#.*/ : /\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/;
  // In Rust a lone quote starts a lifetime.
  const quoted = path.endsWith(".rs") ? /'(?:\\.|[^\\'])'/ : /'(?:\\.|[^\\'\n])*'/;
  const strings = `"""[^]*?(?:"""|$)|"(?:\\\\.|[^\\\\"\\n])*"|${quoted.source}`;
  const words = `\\b(?:${KEYWORDS.join("|")})\\b`;
  return new RegExp(`(${comments.source})|(${strings})|(\\b\\d[\\w.]*)|(${words})`, "g");
}

/**
 * A highlighter for a kind of file. It returns the pieces of each line.
 * @param {string} path
 * @returns {(text: string) => (Node | string)[][]}
 */
export function highlighter(path) {
  const pattern = HASH_COMMENTS.test(path) || SLASH_COMMENTS.test(path) ? grammar(path) : null;
  return (text) => {
    /** @type {(Node | string)[][]} */
    const lines = [[]];
    const add = (/** @type {string} */ piece, kind = "") =>
      piece.split("\n").forEach((part, place) => {
        if (place > 0) lines.push([]);
        if (part) lines[lines.length - 1].push(kind ? h("span", kind, part) : part);
      });
    let done = 0;
    for (const found of pattern && text.length < LONGEST ? text.matchAll(pattern) : []) {
      add(text.slice(done, found.index));
      add(found[0], CLASSES[found.slice(1).findIndex(Boolean)]);
      done = (found.index ?? 0) + found[0].length;
    }
    add(text.slice(done));
    return lines;
  };
}
