// Builds elements. A string always becomes a text node, so nothing that a model or a file says
// can become markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @param {Element} element
 * @param {Attributes} attributes `onclick` and the like are listeners, whose failure is shown
 * @param {(Child | Child[])[]} children
 */
function dress(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice(2), (event) => attempt(() => value(event)));
    } else if (value !== false && value !== null && value !== undefined) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  fill(element, ...children);
}

/**
 * @param {Element} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat()) if (child) fragment.append(child);
  element.replaceChildren(fragment);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes or just the classes
 * @param {...(Child | Child[])} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  dress(element, typeof attributes === "string" ? { class: attributes } : attributes, children);
  return element;
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  dress(element, attributes, children);
  return element;
}

const ICONS = {
  tasks: "M4 6l5 5-5 5M12 17h8",
  files: "M7 3h7l5 5v13H7zM14 3v5h5",
  graph: "M9 3h6v5H9zM3 16h6v5H3zM15 16h6v5h-6zM12 8v4M6 16v-4h12v4",
  history: "M4 12a8 8 0 1 0 3-6.2L4 8M4 4v4h4M12 8v4l3 2",
  status: "M12 3l7 3v6c0 4-3 7-7 9-4-2-7-5-7-9V6zM9 12l2 2 4-4",
  inbox: "M4 13l3-8h10l3 8v6H4zM4 13h5l1 2h4l1-2h5",
  theme: "M20 14A8 8 0 1 1 10 4a7 7 0 0 0 10 10z",
  keys: "M3 7h18v11H3zM7 11h.1M12 11h.1M17 11h.1M8 15h8",
};

/** @param {keyof typeof ICONS} name */
export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: ICONS[name] }));
}

/**
 * A button that cannot be pressed again while it works.
 * @param {string} label
 * @param {() => unknown} action
 */
export function button(label, action, classes = "") {
  const element = h("button", { type: "button", class: classes, onclick }, label);
  async function onclick() {
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    await attempt(action);
    element.removeAttribute("aria-busy");
  }
  return element;
}

/**
 * A summary whose body is made when it is first opened.
 * @param {Child | Child[]} summary
 * @param {() => Child | Child[] | Promise<Child | Child[]>} body
 */
export function fold(summary, body, classes = "fold") {
  const inside = h("div", "inside");
  const ontoggle = async () => inside.hasChildNodes() || fill(inside, await body());
  return h("details", { class: classes, ontoggle }, h("summary", {}, summary), inside);
}

/**
 * Spells out the characters that could hide or reorder what is being approved. A model reads
 * Unicode's tag characters, of which a browser shows nothing.
 * @param {string} text
 */
export function spelled(text) {
  const hidden = /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}\u200b\u2060\u{e0000}-\u{e007f}]/gu;
  return text.replace(hidden, (found) => `\\u{${found.codePointAt(0)?.toString(16)}}`);
}

/** @param {string} message */
export function toast(message, tone = "") {
  const element = h("div", `toast ${tone}`, message);
  document.getElementById("toasts")?.append(element);
  setTimeout(() => element.remove(), tone ? 9000 : 4000);
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {() => unknown} work */
export async function attempt(work) {
  try {
    await work();
  } catch (error) {
    toast(explain(error), "failure");
  }
}

/**
 * @param {string} title
 * @param {...Child} advice
 */
export function empty(title, ...advice) {
  return h("div", "empty", h("h2", {}, title), h("p", "dim", advice));
}

/**
 * @param {string} word
 * @param {string} tone a status, or `good`, `bad` or `warn`
 */
export function badge(word, tone = word) {
  return h("span", `badge ${tone}`, word);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} seconds since 1970 */
export function ago(seconds) {
  const minutes = Math.floor((Date.now() / 1000 - seconds) / 60);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 1440) return `${Math.floor(minutes / 60)} h ago`;
  return new Date(seconds * 1000).toLocaleDateString();
}

/**
 * The address of a view, and of something in it.
 * @param {string} view
 */
export function route(view, thing = "") {
  return `#/${view}${thing && "/"}${thing.split("/").map(encodeURIComponent).join("/")}`;
}

/** @param {string} path */
export function fileLink(path, label = path) {
  return h("a", { class: "path", href: route("files", path) }, label);
}
