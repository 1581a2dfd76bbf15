// Places the routers of a network as a tree of the paths in use, with this router at its root.
//
// The tree grows to the right where it fits, and downwards like an outline where it does not. Once a router has many
// leaves, all leaves are packed as tiles in rows, so a hub with 200 sites is as legible as a chain of three.

/** @typedef {{ name: string, children: Branch[] }} Branch */
/** @typedef {{ x: number, y: number }} Point */
/** @typedef {Point & { width: number, height: number, isTile: boolean }} Box */
/** @typedef {{ from: string, to: string, path: string, label?: Point & { isBeside: boolean } }} Edge */
/** @typedef {{ boxes: Map<string, Box>, edges: Edge[], buses: string[], width: number, height: number }} Layout */

const CARD = { width: 188, height: 66, isTile: false };
const TILE = { width: 108, height: 40, isTile: true };
/** Between a card and its children: room for the figures of their link. */
const REACH = { least: 150, most: 230 };
const OUTLINE = { indent: 36, drop: 46 };
const GAP = { cards: 18, tiles: 6, rows: 14 };
const MOST_LEAF_CARDS = 6;

/**
 * @param {string} root
 * @param {{ name: string, path: string[] }[]} routers Each path ends with the router itself, or is empty.
 * @returns {Branch}
 */
export function tree(root, routers) {
  /** @type {Branch} */
  const top = { name: root, children: [] };
  const placed = new Map([[root, top]]);
  const names = new Intl.Collator("en", { numeric: true });
  // The stored paths of routers that are away may contradict each other. Hanging each on one that is placed already
  // leaves no cycle.
  for (const { name, path } of routers.toSorted((a, b) => a.path.length - b.path.length)) {
    if (placed.has(name)) continue;
    const parent = placed.get(path.findLast((hop) => placed.has(hop)) ?? root) ?? top;
    /** @type {Branch} */
    const branch = { name, children: [] };
    parent.children.push(branch);
    placed.set(name, branch);
  }
  for (const { children } of placed.values()) children.sort((a, b) => names.compare(a.name, b.name));
  return top;
}

/** @type {(branch: Branch) => number} */
const depth = (branch) => Math.max(0, ...branch.children.map((child) => 1 + depth(child)));

/** @type {(branch: Branch) => boolean} */
const isLeaf = (branch) => branch.children.length === 0;

/** @type {(branch: Branch) => boolean} */
const isCrowded = ({ children }) => children.filter(isLeaf).length > MOST_LEAF_CARDS || children.some(isCrowded);

/**
 * @param {Branch} root
 * @param {number} room The width to fill.
 * @returns {Layout}
 */
export function layout(root, room) {
  /** @type {Layout} */
  const result = { boxes: new Map(), edges: [], buses: [], width: 0, height: 0 };
  const reach = Math.min(REACH.most, (room - CARD.width) / Math.max(1, depth(root)) - CARD.width);
  if (reach >= REACH.least && !isCrowded(root)) placeAcross(result, root, { x: 0, y: 0 }, reach);
  else placeDown(result, root, { x: 0, y: 0 }, room, isCrowded(root));
  for (const box of result.boxes.values()) {
    result.width = Math.max(result.width, box.x + box.width);
    result.height = Math.max(result.height, box.y + box.height);
  }
  return result;
}

/**
 * @param {Layout} result
 * @param {Branch} branch
 * @param {Point} corner
 * @param {number} reach
 * @returns {{ middle: number, bottom: number }} Where the branch's own card is, and where its subtree ends.
 */
function placeAcross(result, branch, { x, y }, reach) {
  const [start, end] = [x + CARD.width, x + CARD.width + reach];
  let bottom = y - GAP.cards;
  const children = branch.children.map((child) => {
    const placed = placeAcross(result, child, { x: end, y: bottom + GAP.cards }, reach);
    bottom = placed.bottom;
    return { name: child.name, y: placed.middle };
  });
  const alone = y + CARD.height / 2;
  const middle = ((children[0]?.y ?? alone) + (children.at(-1)?.y ?? alone)) / 2;
  result.boxes.set(branch.name, { ...CARD, x, y: middle - CARD.height / 2 });
  const bend = children.length > 1 ? 44 : 0;
  for (const child of children) {
    const curve = `C${start + bend * 0.7},${middle} ${start + bend * 0.3},${child.y} ${start + bend},${child.y}`;
    const label = { x: (start + bend + end) / 2, y: child.y, isBeside: false };
    result.edges.push({ from: branch.name, to: child.name, path: `M${start},${middle}${curve}H${end}`, label });
  }
  return { middle, bottom: Math.max(bottom, y + CARD.height) };
}

/**
 * @param {Layout} result
 * @param {Branch} branch
 * @param {Point} corner
 * @param {number} room
 * @param {boolean} packsLeaves
 * @returns {number} Where its subtree ends.
 */
function placeDown(result, branch, { x, y }, room, packsLeaves) {
  result.boxes.set(branch.name, { ...CARD, x, y });
  const tiles = branch.children.filter((child) => packsLeaves && isLeaf(child));
  const cards = branch.children.filter((child) => !(packsLeaves && isLeaf(child)));
  const [trunk, left] = [x + OUTLINE.indent / 2, x + OUTLINE.indent];
  const columns = Math.max(1, Math.floor((room - left + GAP.tiles) / (TILE.width + GAP.tiles)));
  const width = Math.max(TILE.width, (room - left + GAP.tiles) / columns - GAP.tiles);
  let bottom = y + CARD.height;
  for (let first = 0; first < tiles.length; first += columns) {
    const [bus, top] = [bottom + GAP.rows / 2, bottom + GAP.rows];
    let stub = left;
    for (const [column, { name }] of tiles.slice(first, first + columns).entries()) {
      const box = { ...TILE, width, x: left + column * (width + GAP.tiles), y: top };
      stub = box.x + OUTLINE.indent / 2;
      result.boxes.set(name, box);
      result.edges.push({ from: branch.name, to: name, path: `M${stub},${bus}V${top}` });
    }
    result.buses.push(`M${trunk},${y + CARD.height}V${bus}H${stub}`);
    bottom = top + TILE.height;
  }
  for (const child of cards) {
    const [fork, top, stub] = [bottom + 8, bottom + OUTLINE.drop, left + OUTLINE.indent / 2];
    const label = { x: stub + 10, y: (fork + top) / 2, isBeside: true };
    result.buses.push(`M${trunk},${y + CARD.height}V${fork}`);
    result.edges.push({ from: branch.name, to: child.name, path: `M${trunk},${fork}H${stub}V${top}`, label });
    bottom = placeDown(result, child, { x: left, y: top }, room, packsLeaves);
  }
  return bottom;
}

/**
 * The line of a link that no path in use takes.
 * @param {Box} from
 * @param {Box} to
 */
export function shortcut(from, to) {
  const [a, b] = [from, to].map((box) => `${box.x + box.width / 2},${box.y + box.height / 2}`);
  const bow = `${Math.max(from.x + from.width, to.x + to.width) + 70},${(from.y + to.y + from.height) / 2}`;
  return `M${a}Q${bow} ${b}`;
}
