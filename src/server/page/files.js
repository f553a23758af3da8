// Browsing, searching, reading and editing the project's files.

import { get, send } from "./api.js";
import { button, empty, explain, fileLink, fill, fold, h, route, toast } from "./dom.js";
import { highlighter } from "./highlight.js";

/** @typedef {{path: string, content: string, hash: ?string, redacted?: boolean}} TextFile */

const MOST_MATCHES = 200;
const MOST_LINES = 20_000;

/** Edits that are not saved, by path. They outlast a change of view. @type {Map<string, TextFile>} */
const drafts = new Map();
/** @type {Set<string>} */
const openFolders = new Set();
let filter = "";

addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());

/** @param {import("./api.js").Visit} visit */
export async function filesView({ thing }) {
  /** @type {{files: string[], truncated: boolean}} */
  const { files, truncated } = await get("files");
  const list = h("nav", { class: "list tree", "aria-label": "Files" });
  const pane = h("div", "pane");
  const search = (/** @type {string} */ by) => async () => {
    const { report } = await get("search", { query: filter, by });
    fill(pane, backLink(), h("div", "scroll", reportView(report, new Set(files))));
    view.classList.add("chosen");
  };
  const create = () => {
    drafts.set(filter, { path: filter, content: "", hash: null });
    [location.hash, filter] = [route("files", filter), ""];
  };
  const showList = () => {
    if (!filter)
      return fill(
        list,
        tree(files, "", thing),
        truncated && h("p", "dim small", "There are more."),
      );
    const words = filter.toLowerCase().split(/\s+/);
    const found = files.filter((path) => words.every((word) => path.toLowerCase().includes(word)));
    fill(
      list,
      button("Search the text", search("pattern"), "quiet"),
      button("Search by meaning", search("meaning"), "quiet"),
      found.length === 0 && button("Create this file", create, "quiet"),
      found.slice(0, MOST_MATCHES).map((path) => entry(path, path, thing)),
    );
  };
  const field = h("input", {
    type: "search",
    value: filter,
    placeholder: "Find a file or text",
    "aria-label": "Find a file or text",
    "aria-keyshortcuts": "/",
    oninput: () => {
      filter = field.value.trim();
      showList();
    },
    onkeydown: (/** @type {KeyboardEvent} */ { key }) =>
      key === "Enter" && (list.querySelector("a") ?? list.querySelector("button"))?.click(),
  });
  const view = h("div", thing ? "split chosen" : "split", h("aside", "side", field, list), pane);
  showList();
  if (thing)
    await open(pane, thing).catch((error) =>
      fill(pane, backLink(), empty("That cannot be shown", explain(error))),
    );
  else fill(pane, empty("Choose a file", "Saving is recorded like any edit, so it can be undone."));
  requestAnimationFrame(() =>
    list.querySelector("[aria-current=true]")?.scrollIntoView({ block: "center" }),
  );
  return view;
}

function backLink() {
  const onclick = () => document.querySelector(".split")?.classList.remove("chosen");
  return h("a", { class: "back", href: route("files"), onclick }, "Files");
}

/**
 * @param {string} path
 * @param {string} label
 * @param {string} current
 */
function entry(path, label, current) {
  const attributes = {
    href: route("files", path),
    title: path,
    "aria-current": String(path === current),
  };
  return h("a", { class: "clip", ...attributes }, label);
}

/**
 * @param {string[]} paths all that start with `prefix`
 * @param {string} prefix
 * @param {string} current
 * @returns {HTMLElement[]}
 */
function tree(paths, prefix, current) {
  const names = paths.map((path) => path.slice(prefix.length));
  const folders = new Set(
    names.filter((name) => name.includes("/")).map((name) => name.split("/")[0]),
  );
  const folder = (/** @type {string} */ name) => {
    const own = `${prefix}${name}/`;
    const inside = () =>
      tree(
        paths.filter((path) => path.startsWith(own)),
        own,
        current,
      );
    const view = fold(h("span", "clip", name), inside);
    view.open = openFolders.has(own) || current.startsWith(own);
    if (view.open) fill(/** @type {Element} */ (view.lastElementChild), inside());
    view.addEventListener("toggle", () =>
      view.open ? openFolders.add(own) : openFolders.delete(own),
    );
    return view;
  };
  const files = names.filter((name) => !name.includes("/"));
  return [...[...folders].map(folder), ...files.map((name) => entry(prefix + name, name, current))];
}

/**
 * @param {string} report
 * @param {Set<string>} known
 */
function reportView(report, known) {
  const line = (/** @type {string} */ text) => {
    const path = text.trim().split(/:|\s{2}/)[0];
    return known.has(path)
      ? [fileLink(path), `${text.trim().slice(path.length)}\n`]
      : [`${text}\n`];
  };
  return h("pre", { class: "report", "aria-label": "Results" }, report.split("\n").flatMap(line));
}

/**
 * @param {HTMLElement} pane
 * @param {string} path
 */
async function open(pane, path) {
  const draft = drafts.get(path);
  if (draft) return edit(pane, draft);
  /** @type {TextFile} */
  const file = { ...(await get("file", { path })), path };
  const text = file.content.replaceAll("\r\n", "\n").replace(/\n$/, "");
  const lines = text.split("\n").length > MOST_LINES ? null : highlighter(path)(text);
  const rows = lines?.map((pieces, at) =>
    h("div", { class: "line", "data-number": at + 1 }, pieces),
  );
  const action = file.redacted
    ? h("span", "warn small", "A secret is hidden, so this cannot be edited here.")
    : button("Edit", () => edit(pane, file));
  const links = h("span", "row end", h("a", { href: route("graph", path) }, "Graph"), action);
  const body = h("div", { class: "scroll code", tabindex: 0 }, rows ?? h("pre", {}, text));
  fill(pane, h("div", "row bar", backLink(), h("b", "mono clip", path), links), body);
}

/**
 * @param {HTMLElement} pane
 * @param {TextFile} file
 */
function edit(pane, file) {
  const { path, hash } = file;
  const close = async () => {
    drafts.delete(path);
    await open(pane, path).catch(() => (location.hash = route("files")));
  };
  const save = button(
    "Save",
    async () => {
      toast((await send("file", { path, hash, content: text.value }, "PUT")).report);
      await close();
      if (!hash) dispatchEvent(new HashChangeEvent("hashchange"));
    },
    "primary",
  );
  /** @type {HTMLTextAreaElement} */
  const text = h("textarea", {
    class: "editor",
    spellcheck: "false",
    wrap: "off",
    "data-first": true,
    "aria-label": `Content of ${path}`,
    oninput: () => drafts.set(path, { ...file, content: text.value }),
    onkeydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      save.click();
    },
  });
  text.value = file.content;
  const actions = h("span", "row end", button("Discard", close), save);
  fill(pane, h("div", "row bar", backLink(), h("b", "mono clip", path), actions), text);
  text.setSelectionRange(0, 0);
  text.focus();
}
