// Making and updating elements. Strings only ever become text nodes or attribute values, never markup.

export const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

// html("p.quiet", {title: "…"}, "text", child)
export function html(tagAndClasses, attributes = {}, ...children) {
  const [tag, ...classes] = tagAndClasses.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  return fill(element, attributes, children);
}

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Writing what is there already would cost a repaint, and the user's text selection.
export function setText(element, text) {
  if (element.textContent !== String(text)) element.textContent = text;
}

// As `setText`, but a line may break after each slash.
export function setAddress(element, text) {
  if (element.textContent !== text)
    element.replaceChildren(...text.split(/(?<=\/)/).flatMap((part) => [part, html("wbr")]));
}

// A line of `^` points at the code above it, which takes a monospace font and no wrapping.
export function keepColumns(element) {
  element.classList.toggle("columns", /^[ |]*~*\^[~^]*$/m.test(element.textContent));
  return element;
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes))
    if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
}

export function showState(element, tone, text) {
  setAttributes(element, { "data-tone": tone });
  setText(element, text);
}

export function place(element, { x, y, width, height }) {
  Object.assign(element.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
}

// A view is {element, update(item)}. This returns a function that keeps one view in `parent` for each item of a list,
// by the items' `key`. Elements outlive updates, and so does the focus.
export function keyedList(parent, makeView) {
  let views = new Map();
  return (items) => {
    const focused = document.activeElement;
    const old = views;
    views = new Map();
    for (const item of items) {
      const view = views.get(item.key) ?? old.get(item.key) ?? makeView(item);
      views.set(item.key, view);
      view.update?.(item);
    }
    for (const [key, view] of old) if (!views.has(key)) view.element.remove();
    let next = parent.firstChild;
    for (const { element } of views.values()) {
      if (element === next) next = next.nextSibling;
      else parent.insertBefore(element, next);
    }
    if (focused !== document.activeElement && parent.contains(focused)) focused.focus({ preventScroll: true });
  };
}

// Returns a function that sets the choices of a <select> to [value, label] pairs.
export function choices(select) {
  const show = keyedList(select, ({ key, label }) => ({ element: html("option", { value: key }, label) }));
  return (pairs) => {
    const chosen = select.value;
    show(pairs.map(([key, label]) => ({ key, label })));
    if (select.value !== chosen && pairs.some(([key]) => key === chosen)) select.value = chosen;
  };
}

// A line may break between a command's words, but not after the dashes of a flag.
const code = (command) =>
  html("code", {}, ...command.split(/( )/).map((word) => (word.trim() ? html("span", {}, word) : word)));

// Text in which `commands` are set as code.
export const withCode = (text) => text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? code(part) : part));
