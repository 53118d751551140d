// Views describe elements, and `render` changes only what differs, so that the selection, the focus
// and the scroll position outlast a refresh. Names come from users, and only ever become text nodes.

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap(); // for each node, its key and the attributes that it was last given

export const h = (tag, attributes, ...children) => ({ tag, attributes: attributes ?? {}, children });

/** Where the user is. `restore` goes back there. */
export function place() {
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = getSelection();
  const ends = isCollapsed ? [] : [[anchorNode, anchorOffset], [focusNode, focusOffset]];
  return { focus: document.activeElement, ends };
}

export function restore({ focus, ends }) {
  if (focus?.isConnected && focus !== document.activeElement) focus.focus({ preventScroll: true });
  if (!ends.length || !ends.every(([node]) => node.isConnected)) return;
  const wanted = ends.flatMap(([node, offset]) => [node, Math.min(offset, node.length ?? node.childNodes.length)]);
  const present = place().ends.flat();
  if (wanted.some((each, index) => each !== present[index])) getSelection().setBaseAndExtent(...wanted);
}

export function render(parent, ...children) {
  const before = place();
  fill(parent, children, before.ends);
  restore(before);
}

// A child without a `key` is known by its position, which an absent one before it does not change.
function keyed(children, prefix = "") {
  return children.flatMap((child, index) => {
    if (Array.isArray(child)) return keyed(child, `${prefix}${index}.`);
    return child ? [[`${child.tag}:${child.attributes?.key ?? prefix + index}`, child]] : [];
  });
}

function fill(parent, children, ends) {
  const wanted = new Map(keyed(children)), old = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (wanted.has(key)) old.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = old.get(key) ?? create(child, parent);
    if (child.tag) {
      setAttributes(node, drawn.get(node)?.attributes ?? {}, child.attributes);
      fill(node, child.children, ends);
    } else setText(node, String(child), ends);
    drawn.set(node, { key, attributes: child.attributes });
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function create({ tag }, parent) {
  if (!tag) return document.createTextNode("");
  return tag === "svg" || parent.namespaceURI === SVG ? document.createElementNS(SVG, tag) : document.createElement(tag);
}

// Compared with what the view last said, and not with the element: a <details> that the user opened stays open.
function setAttributes(node, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on") || name === "value") {
      if (node[name] !== value) node[name] = value ?? null;
    } else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
}

// A selection's end that lies behind the changed figures moves with the text around it.
function setText(node, text, ends) {
  const old = node.data;
  if (old === text) return;
  for (const end of ends.filter(([within, offset]) => within === node && offset > 0)) {
    const [head, tail] = [old.slice(0, end[1]), old.slice(end[1])];
    if (!tail || (!text.startsWith(head) && text.endsWith(tail))) end[1] = text.length - tail.length;
  }
  node.data = text;
}
