// Draws boxes in rows that fit the width, so that the text never shrinks.

import { backbone, layers } from "./clusters.js";
import { svg } from "./dom.js";

/** @typedef {import("./clusters.js").Box} Box */
/** @typedef {import("./clusters.js").Link} Link */
/** @typedef {{x: number, y: number, width: number}} Place the middle of a box's top */

const [HEIGHT, GAP, MARGIN, LETTER, LONGEST_LABEL] = [34, 14, 24, 7.6, 34];

/** @param {Box} box */
const labelOf = ({ label }) =>
  label.length > LONGEST_LABEL ? `…${label.slice(1 - LONGEST_LABEL)}` : label;
/** @param {Box} box */
const tallyOf = (box) => (box.id.endsWith("/") ? String(box.files) : "");
/** @param {Box} box */
const widthOf = (box) =>
  (labelOf(box).length + tallyOf(box).length) * LETTER + (tallyOf(box) ? 34 : 26);

/**
 * Each box goes as near as it can to those above that import it.
 * @param {Box[][]} tiers
 * @param {Link[]} links
 * @param {{width: number, height: number}} room
 */
function arrange(tiers, links, { width, height }) {
  /** @type {Map<string, Place>} */
  const places = new Map();
  const pull = (/** @type {Box} */ box) => {
    const above = links.flatMap((link) => (link.to === box.id && places.get(link.from)) || []);
    return above.length > 0 ? above.reduce((sum, it) => sum + it.x, 0) / above.length : width / 2;
  };
  const between = Math.max(26, Math.min(80, (height - 2 * MARGIN) / tiers.length - HEIGHT));
  let y = MARGIN;
  for (const tier of tiers) {
    for (const row of wrap(
      [...tier].sort((a, b) => pull(a) - pull(b)),
      width - 2 * MARGIN,
    )) {
      const used = row.reduce((sum, box) => sum + widthOf(box), 0);
      const gap = Math.min(130, (width - 2 * MARGIN - used) / Math.max(1, row.length - 1));
      let x = (width - used - gap * (row.length - 1)) / 2;
      for (const box of row) {
        places.set(box.id, { x: x + widthOf(box) / 2, y, width: widthOf(box) });
        x += widthOf(box) + gap;
      }
      y += HEIGHT + GAP;
    }
    y += between - GAP;
  }
  return { places, height: y - between + MARGIN };
}

/**
 * @param {Box[]} boxes
 * @param {number} width
 */
function wrap(boxes, width) {
  /** @type {Box[][]} */
  const rows = [];
  let used = Infinity;
  for (const box of boxes) {
    if (used + widthOf(box) > width) {
      rows.push([]);
      used = 0;
    }
    rows[rows.length - 1].push(box);
    used += widthOf(box) + GAP;
  }
  return rows;
}

/**
 * @param {Place} from
 * @param {Place} to
 */
function curve(from, to) {
  const lean = (/** @type {Place} */ own, /** @type {Place} */ other) =>
    own.x + Math.max(-0.4 * own.width, Math.min(0.4 * own.width, (other.x - own.x) / 8));
  const [x1, x2] = [lean(from, to), lean(to, from)];
  if (from.y === to.y)
    return `M${x1} ${from.y}C${x1} ${from.y - 26} ${x2} ${to.y - 26} ${x2} ${to.y - 3}`;
  const [y1, y2] = from.y < to.y ? [from.y + HEIGHT, to.y - 3] : [from.y, to.y + HEIGHT + 3];
  // A link over several rows bows out, or it would hide behind the boxes on its way.
  const bow = Math.abs(y2 - y1) > 100 && Math.abs(x2 - x1) < 60 ? (y2 - y1) / 3 : 0;
  const third = (y2 - y1) / (bow ? 4 : 2);
  return `M${x1} ${y1}C${x1 + bow} ${y1 + third} ${x2 + bow} ${y2 - third} ${x2} ${y2}`;
}

/** @param {string} kind */
function arrow(kind) {
  const size = { markerWidth: 9, markerHeight: 9, markerUnits: "userSpaceOnUse" };
  const shape = svg("path", { d: "M0 1L9 5L0 9z", class: `tip ${kind}` });
  return svg(
    "marker",
    { id: `tip-${kind}`, viewBox: "0 0 10 10", refX: 7, refY: 5, orient: "auto", ...size },
    shape,
  );
}

/**
 * @param {import("./clusters.js").Clusters} clusters
 * @param {{width: number, height: number}} room
 * @param {{choose: (id: ?string) => void, enter: (id: string) => void, first: ?string}} actions `first` is chosen at the start
 */
export function draw({ boxes, links }, room, { choose, enter, first }) {
  const main = backbone(links);
  const { places, height } = arrange(layers(boxes, main), main, room);
  const place = (/** @type {string} */ id) => /** @type {Place} */ (places.get(id));
  const wires = svg("g", {});
  const wire = (/** @type {Link} */ { from, to, weight }, /** @type {string} */ kind) =>
    svg("path", {
      class: `wire ${kind}`,
      d: curve(place(from), place(to)),
      "stroke-width": Math.min(3, 1.1 + Math.log2(weight) / 3.5),
      "marker-end": `url(#tip-${kind})`,
    });

  /** Shows all the links of one box, or the backbone. @param {?string} id */
  function light(id) {
    const own = links.filter((link) => link.from === id || link.to === id);
    const near = new Set([id, ...own.flatMap((link) => [link.from, link.to])]);
    wires.replaceChildren(
      ...(id
        ? own.map((it) => wire(it, it.from === id ? "out" : "in"))
        : main.map((it) => wire(it, "main"))),
    );
    for (const node of nodes) {
      node.classList.toggle("faded", id !== null && !near.has(node.dataset.id ?? ""));
      node.classList.toggle("lit", node.dataset.id === id);
    }
  }
  /** @type {?string} */
  let chosen = first;
  const select = (/** @type {?string} */ id) => {
    chosen = id;
    light(id);
    choose(id);
  };
  const inReadingOrder = [...boxes].sort(
    (a, b) => place(a.id).y - place(b.id).y || place(a.id).x - place(b.id).x,
  );
  const nodes = inReadingOrder.map((box) => {
    const { x, y, width } = place(box.id);
    const attributes = {
      class: tallyOf(box) ? "box folder" : "box",
      transform: `translate(${x - width / 2} ${y})`,
      tabindex: 0,
      role: "button",
      "aria-label": box.id,
      "data-id": box.id,
      onfocus: () => select(box.id),
      onclick: () => select(box.id),
      ondblclick: () => enter(box.id),
      onkeydown: (/** @type {KeyboardEvent} */ { key }) =>
        key === "Enter" ? enter(box.id) : key === "Escape" && select(null),
      onmouseenter: () => light(box.id),
      onmouseleave: () => light(chosen),
    };
    return svg(
      "g",
      attributes,
      svg("title", {}, box.id),
      svg("rect", { width, height: HEIGHT, rx: tallyOf(box) ? 8 : HEIGHT / 2 }),
      svg("text", { x: 13, y: 21.5 }, labelOf(box)),
      svg("text", { class: "tally", x: width - 11, y: 21.5, "text-anchor": "end" }, tallyOf(box)),
    );
  });
  light(chosen);
  const onclick = (/** @type {MouseEvent} */ event) =>
    event.target === event.currentTarget && select(null);
  const attributes = {
    width: room.width,
    height,
    role: "group",
    "aria-label": "Dependency graph",
    onclick,
  };
  return svg("svg", attributes, svg("defs", {}, ["main", "in", "out"].map(arrow)), wires, nodes);
}
