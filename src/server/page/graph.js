// The dependency graph, a folder or a file at a time.

import { CHANGED, get } from "./api.js";
import { busiest, ofFile, ofFolder, sharedFolder } from "./clusters.js";
import { button, count, empty, fileLink, fill, h, route } from "./dom.js";
import { draw } from "./picture.js";

/** @typedef {import("./clusters.js").Overview} Overview */
/** @typedef {import("./clusters.js").Clusters} Clusters */

const MOST_BOXES = 28;
const MOST_LISTED = 300;

/** Kept until something changes, since it takes a parse of the whole project. @type {?Promise<Overview>} */
let known = null;
let withTests = false;
document.addEventListener(CHANGED, () => (known = null));

/** @param {import("./api.js").Visit} visit */
export async function graphView({ thing, signal }) {
  known ??= get("graph");
  const overview = await known.catch((error) => {
    known = null;
    throw error;
  });
  const within = overview.files.filter((file) => file.path.startsWith(thing));
  if (within.length === 0)
    return empty(
      "There is no code here",
      "The graph shows files in the languages that are indexed.",
    );
  const hasSource = within.some((file) => file.is_source);
  const counts = (/** @type {Overview["files"][0]} */ file) =>
    file.is_source || withTests || !hasSource;
  const isFile = within.some((file) => file.path === thing);
  // A folder that holds just one folder is passed through.
  const paths = within.filter(counts).map((file) => file.path);
  const focus = isFile ? thing : paths.reduce(sharedFolder, paths[0]);
  const all = (isFile ? ofFile : ofFolder)(overview, focus, counts);
  const shown = busiest(all, MOST_BOXES);

  const details = h("aside", { class: "details", "aria-label": "Details" });
  const choose = (/** @type {?string} */ id) =>
    fill(
      details,
      id || isFile ? about(id ?? focus, all, focus) : legend(all, shown, overview.incomplete),
    );
  const enter = (/** @type {string} */ id) =>
    (location.hash = route(id === thing ? "files" : "graph", id));
  const canvas = h("div", "canvas");
  let width = 0;
  const observer = new ResizeObserver(() => {
    if (canvas.clientWidth === width) return;
    width = canvas.clientWidth;
    const room = { width, height: canvas.clientHeight };
    fill(canvas, draw(shown, room, { choose, enter, first: isFile ? focus : null }));
  });
  observer.observe(canvas);
  signal.addEventListener("abort", () => observer.disconnect());
  choose(null);
  return h("div", "pane", toolbar(focus, overview), h("div", "graph", canvas, details));
}

/**
 * @param {string} focus
 * @param {Overview} overview
 */
function toolbar(focus, { files }) {
  const again = () => dispatchEvent(new HashChangeEvent("hashchange"));
  const parts = focus.match(/[^/]+\/?/g) ?? [];
  const crumbs = parts.map((part, at) =>
    h("a", { href: route("graph", parts.slice(0, at + 1).join("")) }, part),
  );
  const matches = () =>
    files.filter((file) => file.path.toLowerCase().includes(find.value.toLowerCase()));
  const suggestions = h("datalist", { id: "graph-files" });
  /** @type {HTMLInputElement} */
  const find = h("input", {
    type: "search",
    list: "graph-files",
    placeholder: "Go to a file",
    "aria-label": "Go to a file",
    "aria-keyshortcuts": "/",
    oninput: () =>
      fill(
        suggestions,
        matches()
          .slice(0, 12)
          .map(({ path }) => h("option", { value: path })),
      ),
    onchange: () => {
      if (find.value && matches().length > 0) location.hash = route("graph", matches()[0].path);
    },
  });
  const onchange = () => {
    withTests = !withTests;
    again();
  };
  const redraw = () => {
    known = null;
    again();
  };
  const tests = h(
    "label",
    "row small dim",
    h("input", { type: "checkbox", checked: withTests, onchange }),
    "Tests and examples",
  );
  const trail = h(
    "nav",
    { class: "crumbs mono", "aria-label": "Folder" },
    h("a", { href: route("graph") }, "./"),
    crumbs,
  );
  return h(
    "div",
    "row wrap bar",
    trail,
    h("span", "row end", tests, find, suggestions, button("Refresh", redraw, "quiet")),
  );
}

/**
 * @param {Clusters} all
 * @param {Clusters} shown
 * @param {boolean} isIncomplete
 */
function legend(all, shown, isIncomplete) {
  const inside = all.boxes.filter((box) => !box.isOutside);
  const rest = inside.filter((box) => !shown.boxes.includes(box));
  return [
    h(
      "h2",
      {},
      count(
        inside.reduce((sum, box) => sum + box.files, 0),
        "file",
      ),
    ),
    h(
      "p",
      "dim",
      "Each box builds on those below it. Only the main imports are drawn: choose a box for all of its imports, and double-click or press Enter to go into it.",
    ),
    isIncomplete && h("p", "warn small", "The project is large, so some files are left out."),
    ...listing(
      "Less connected, and not drawn",
      "dim",
      rest.map((box) => [box.id, box.files]),
    ),
  ];
}

/**
 * @param {string} id
 * @param {Clusters} clusters
 * @param {string} focus
 */
function about(id, { boxes, links }, focus) {
  const isFolder = id.endsWith("/");
  const size =
    isFolder && h("span", "dim", count(boxes.find((box) => box.id === id)?.files ?? 0, "file"));
  const go = h(
    "a",
    { class: "button", href: route("graph", id) },
    isFolder ? "Go into it" : "Centre on it",
  );
  return [
    h("h2", "mono", id),
    h("div", "row wrap", id !== focus && go, size || fileLink(id, "Open the file")),
    ...listing(
      "Imports",
      "out",
      links.filter((link) => link.from === id).map((link) => [link.to, link.weight]),
    ),
    ...listing(
      "Imported by",
      "in",
      links.filter((link) => link.to === id).map((link) => [link.from, link.weight]),
    ),
  ];
}

/**
 * @param {string} title
 * @param {string} tone
 * @param {[string, number][]} entries
 */
function listing(title, tone, entries) {
  const rows = entries
    .sort((a, b) => b[1] - a[1])
    .slice(0, MOST_LISTED)
    .map(([id, weight]) =>
      h(
        "a",
        { class: "row", href: route("graph", id), title: id },
        h("span", "mono clip", id),
        h("span", "dim end", weight > 1 && String(weight)),
      ),
    );
  return rows.length > 0
    ? [h("h3", tone, `${title} (${entries.length})`), h("div", "list small", rows)]
    : [];
}
