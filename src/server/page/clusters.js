// Reduces thousands of files to a picture of a few dozen boxes. Nothing here touches the page.

/** @typedef {{files: {path: string, is_source: boolean}[], imports: [number, number][], incomplete: boolean}} Overview */
/**
 * A file, a folder (its id ends in a slash), or what lies outside the folder being shown.
 * @typedef {{id: string, label: string, files: number, isOutside: boolean}} Box
 */
/** @typedef {{from: string, to: string, weight: number}} Link */
/** @typedef {{boxes: Box[], links: Link[]}} Clusters */

/**
 * The entries of a folder, each with all that it holds, and the imports between them.
 * @param {Overview} overview
 * @param {string} folder empty, or with its closing slash
 * @param {(file: Overview["files"][0]) => boolean} counts
 * @returns {Clusters}
 */
export function ofFolder({ files, imports }, folder, counts) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  const owners = files.map((file) => {
    if (!counts(file)) return null;
    const shared = sharedFolder(file.path, folder);
    const id = shared + file.path.slice(shared.length).replace(/\/.*/s, "/");
    const isOutside = shared !== folder;
    const box = boxes.get(id) ?? {
      id,
      label: isOutside ? id : id.slice(folder.length),
      files: 0,
      isOutside,
    };
    boxes.set(id, box);
    box.files += 1;
    return box;
  });
  /** @type {Map<string, Link>} */
  const links = new Map();
  for (const [from, to] of imports.map((ends) => ends.map((end) => owners[end]))) {
    if (!from || !to || from === to || (from.isOutside && to.isOutside)) continue;
    const key = `${from.id}\0${to.id}`;
    links.set(key, { from: from.id, to: to.id, weight: (links.get(key)?.weight ?? 0) + 1 });
  }
  return { boxes: [...boxes.values()], links: [...links.values()] };
}

/**
 * A file with those that import it and those that it imports.
 * @param {Overview} overview
 * @param {string} path
 * @param {(file: Overview["files"][0]) => boolean} counts
 * @returns {Clusters}
 */
export function ofFile({ files, imports }, path, counts) {
  const isShown = (/** @type {number} */ end) => files[end].path === path || counts(files[end]);
  const links = imports
    .filter((ends) => ends.some((end) => files[end].path === path) && ends.every(isShown))
    .map(([from, to]) => ({ from: files[from].path, to: files[to].path, weight: 1 }));
  const ids = new Set([path, ...links.flatMap((link) => [link.from, link.to])]);
  const box = (/** @type {string} */ id) => ({
    id,
    label: id.split("/").slice(-2).join("/"),
    files: 1,
    isOutside: false,
  });
  return { boxes: [...ids].map(box), links };
}

/**
 * @param {string} one
 * @param {string} other
 */
export function sharedFolder(one, other) {
  let same = 0;
  while (same < one.length && one[same] === other[same]) same += 1;
  return one.slice(0, one.slice(0, same).lastIndexOf("/") + 1);
}

/**
 * The `most` boxes that take part in the most imports, the busiest first.
 * @param {Clusters} clusters
 * @param {number} most
 * @returns {Clusters}
 */
export function busiest({ boxes, links }, most) {
  /** @type {Map<string, number>} */
  const traffic = new Map();
  for (const { from, to, weight } of links) {
    for (const id of [from, to]) traffic.set(id, (traffic.get(id) ?? 0) + weight);
  }
  const kept = boxes
    .filter((box) => !box.isOutside)
    .sort((a, b) => (traffic.get(b.id) ?? 0) - (traffic.get(a.id) ?? 0) || b.files - a.files)
    .slice(0, most);
  const ids = new Set(kept.map((box) => box.id));
  return { boxes: kept, links: links.filter((link) => ids.has(link.from) && ids.has(link.to)) };
}

/**
 * The links that show the structure: of each box, the two heaviest that leave it and the heaviest
 * that reaches it, without those that would close a cycle or that a longer way implies.
 * @param {Link[]} links
 */
export function backbone(links) {
  /** @type {Link[]} */
  const kept = [];
  for (const link of [...links].sort((a, b) => b.weight - a.weight)) {
    const leaving = kept.filter((it) => it.from === link.from).length;
    const isWanted = leaving < 2 || !kept.some((it) => it.to === link.to);
    if (isWanted && !leads(kept, link.to, link.from)) kept.push(link);
  }
  const others = (/** @type {Link} */ link) => kept.filter((it) => it !== link);
  return kept.filter((link) => !leads(others(link), link.from, link.to));
}

/**
 * @param {Link[]} links
 * @param {string} from
 * @param {string} to
 */
function leads(links, from, to) {
  const reached = new Set([from]);
  for (const id of reached) {
    for (const link of links) if (link.from === id) reached.add(link.to);
  }
  return reached.has(to);
}

/**
 * Rows in which every link points down. Boxes with no link come last.
 * @param {Box[]} boxes
 * @param {Link[]} links with no cycle
 */
export function layers(boxes, links) {
  /** @type {Map<string, number>} */
  const heights = new Map();
  /** @type {(id: string) => number} */
  const height = (id) => {
    if (!heights.has(id)) {
      const below = links.filter((link) => link.from === id).map((link) => height(link.to) + 1);
      heights.set(id, Math.max(links.some((link) => link.to === id) ? 1 : 0, ...below));
    }
    return heights.get(id) ?? 0;
  };
  const levels = [...new Set(boxes.map((box) => height(box.id)))].sort((a, b) => b - a);
  return levels.map((level) => boxes.filter((box) => height(box.id) === level));
}
