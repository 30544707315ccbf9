// Pages describe what they show, and render() changes only what differs. So a refresh leaves
// focus, scrolling, selections and half-typed fields alone. No string ever becomes markup.

/**
 * @typedef {(event: Event) => unknown} Handler
 * @typedef {Record<string, string>} Style
 * @typedef {Record<string, string | number | boolean | undefined | Handler | Style>} Props
 *   Attributes, and also "key" for an item of a list, "style", and handlers such as "onclick".
 *   A field's "value" is only what it starts with.
 * @typedef {{tag: string, props: Props, children: Child[]}} View
 * @typedef {View | string | number | false | null | undefined | Children} Child
 * @typedef {Child[]} Children
 * @typedef {{node: Element | Text, props: Props}} Mounted
 */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Element, Map<string, Mounted>>} */
const mountedIn = new WeakMap();
let draw = () => {};
let drawPending = false;
/** @type {Range | undefined} what the user had selected when the drawing began */
let selected;

/**
 * Describes an element.
 * @param {string} selector a tag and its classes, such as "p.note"
 * @param {Props | null} [props]
 * @param {Children} children
 * @returns {View}
 */
export function h(selector, props, ...children) {
  const [tag = "div", ...classes] = selector.split(".");
  if (typeof props?.class === "string") classes.push(props.class);
  return { tag, props: { ...props, class: classes.join(" ") || undefined }, children };
}

/** @param {() => void} drawAll is what redraw() calls */
export function onRedraw(drawAll) {
  draw = drawAll;
}

/** Draws the page again, once the running code is done. Every handler is followed by it. */
export function redraw() {
  if (drawPending) return;
  drawPending = true;
  queueMicrotask(() => {
    drawPending = false;
    selected = selection();
    draw();
  });
}

/**
 * Makes an element's children what is described.
 * @param {Element} parent
 * @param {Children} children
 */
export function render(parent, children) {
  const former = mountedIn.get(parent) ?? /** @type {Map<string, Mounted>} */ (new Map());
  /** @type {Map<string, Mounted>} */
  const next = new Map();
  for (const [identity, child] of flatten(children, "")) {
    let key = identity;
    while (next.has(key)) key += "+";
    const mounted = former.get(key) ?? { node: create(parent, child), props: {} };
    next.set(key, mounted);
    update(mounted, child);
  }
  for (const [key, { node }] of former) {
    if (!next.has(key)) node.remove();
  }
  arrange(parent, [...next.values()].map(({ node }) => node));
  mountedIn.set(parent, next);
}

/**
 * Gives each child an identity: its key, or else its place in the code that made it.
 * @param {Children} children
 * @param {string} place
 * @returns {Generator<[string, View | string]>}
 */
function* flatten(children, place) {
  for (const [i, child] of children.entries()) {
    if (Array.isArray(child)) yield* flatten(child, `${place}${i}.`);
    else if (typeof child === "string" || typeof child === "number") yield [`${place}${i}`, printable(String(child))];
    else if (child) yield [`${place}${child.props.key ?? i} ${child.tag}`, child];
  }
}

/**
 * Spells out the characters that would hide, or reorder the text around them.
 * @param {string} text
 */
function printable(text) {
  return text.replace(/[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/**
 * @param {Element} parent
 * @param {View | string} child
 */
function create(parent, child) {
  if (typeof child === "string") return document.createTextNode(child);
  return child.tag === "svg" || parent.namespaceURI === SVG ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

/**
 * @param {Mounted} mounted
 * @param {View | string} child
 */
function update(mounted, child) {
  const { node, props: former } = mounted;
  if (typeof child === "string") {
    // A figure holds still while it is selected.
    if (node.textContent !== child && !isSelected(node)) node.textContent = child;
    return;
  }
  const element = /** @type {HTMLElement | SVGElement} */ (node);
  mounted.props = child.props;
  for (const name of Object.keys({ ...former, ...child.props })) {
    if (!name.startsWith("on")) {
      if (name !== "key" && former[name] !== child.props[name]) setProp(element, name, child.props[name]);
    } else if (!(name in former)) {
      element.addEventListener(name.slice(2), (event) => dispatch(mounted.props[name], event));
    }
  }
  if (child.tag !== "textarea") render(element, child.children);
}

function selection() {
  const range = getSelection()?.rangeCount ? getSelection()?.getRangeAt(0) : undefined;
  return range?.collapsed ? undefined : range;
}

/** @param {Node} node */
const isSelected = (node) => selected?.intersectsNode(node) ?? false;

/**
 * @param {Props[string]} handler
 * @param {Event} event
 */
async function dispatch(handler, event) {
  if (typeof handler !== "function") return;
  // Text that is held for its selection must not outlast the user's next question.
  if (["click", "submit", "change"].includes(event.type) && selection()) getSelection()?.removeAllRanges();
  const outcome = handler(event);
  redraw();
  await outcome;
  redraw();
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {string} name
 * @param {Props[string]} value
 */
function setProp(element, name, value) {
  if (typeof value === "object") {
    for (const [property, text] of Object.entries(value)) element.style.setProperty(property, text);
  } else if (name === "value" && element instanceof HTMLTextAreaElement) {
    element.defaultValue = String(value ?? "");
  } else if (value === undefined || value === false) {
    element.removeAttribute(name);
  } else {
    element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * Puts nodes in order. Moving one would take its focus or its selection, so others move around it.
 * @param {Element} parent
 * @param {(Element | Text)[]} nodes
 */
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || (node.parentNode && (node.contains(document.activeElement) || isSelected(node)))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
