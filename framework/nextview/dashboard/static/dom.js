// Describe the page with `h`, and `patch` changes only what differs, so focus and typing outlast each update.
// Strings only ever become text nodes: nothing from a rig is read as HTML.

const SVG = "http://www.w3.org/2000/svg";
const drawn = new WeakMap();

/** h("p.note", {title, onclick, style: {...}, key}, ...children). A false or null child leaves a gap. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const given = children[0]?.constructor === Object && !children[0].tag ? children.shift() : {};
  const props = { ...given, class: [...classes, given.class].filter(Boolean).join(" ") || null };
  const nodes = children.flat(Infinity).map((child) => (child?.tag ? child : String(child === 0 ? 0 : child || "")));
  return { tag, props, children: nodes };
}

export function patch(parent, children) {
  const nodes = [...parent.childNodes];
  children.forEach((child, index) => {
    const old = nodes[index];
    const node = old && fits(old, child) ? old : create(parent, child);
    if (child.tag) update(node, child);
    else if (node.data !== child) node.data = child;
    if (!old) parent.append(node);
    else if (node !== old) old.replaceWith(node);
  });
  for (const extra of nodes.slice(children.length)) extra.remove();
}

function fits(node, child) {
  const before = drawn.get(node);
  return before?.tag === child.tag && before?.props.key === child.props?.key;
}

function create(parent, child) {
  if (!child.tag) return document.createTextNode(child);
  const inSvg = child.tag === "svg" || parent.namespaceURI === SVG;
  return inSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function update(node, child) {
  const before = drawn.get(node);
  if (before === child) return;
  for (const name of Object.keys({ ...before?.props, ...child.props })) {
    const value = child.props[name];
    if (name === "key" || value === before?.props[name]) continue;
    if (name === "style") for (const pair of Object.entries(value ?? {})) node.style.setProperty(...pair);
    else if (name.startsWith("on") || name === "checked") node[name] = value;
    else if (value == null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  drawn.set(node, child);
  patch(node, child.children);
}

/** Remembers what `draw` made of its last arguments. For long lists that seldom change. */
export function remembered(draw) {
  let last = null;
  return (...inputs) => {
    if (!last?.inputs.every((input, index) => input === inputs[index])) last = { inputs, result: draw(...inputs) };
    return last.result;
  };
}

export const card = (name, title, aside, ...body) =>
  h(`section.card.${name}`, { "aria-label": title }, h("header", h("h2", title), aside), body);

export const blank = (text) => h("p.blank", text);

export const legend = (...items) =>
  h(
    "ul.legend",
    items.filter(Boolean).map(([kind, text]) => h("li", h(`i.${kind}`), text)),
  );

/** One that is off stays in the tab order, so the keyboard does not lose its place while the rig is busy. */
export const button = (selector, on, act, props, ...label) =>
  h(
    `button${selector}`,
    // The second click of a double click would act on whatever the first has brought up.
    {
      type: "button",
      ...props,
      "aria-disabled": on ? null : true,
      onclick: (event) => on && event.detail < 2 && act(),
    },
    label,
  );
