// Builds elements. Strings become text nodes, so nothing of the user's is ever read as markup.

/**
 * Arrays are flattened, and null and false are left out.
 * @type {<Built extends Element>(element: Built, ...parts: Part[]) => Built}
 */
export function append(element, ...parts) {
  for (const part of parts) {
    if (part instanceof Node) element.append(part);
    else if (typeof part === "string" || typeof part === "number") element.append(String(part));
    else if (Array.isArray(part)) part.forEach(inner => append(element, inner));
    else if (part) setAttributes(element, part);
  }
  return element;
}

/** @type {(element: Element, attributes: object) => void} */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
}

/**
 * `h("p.muted", {title: "attribute"}, "text", child)`
 * @template {string} Selector
 * @param {Selector} selector
 * @param {Part[]} parts
 */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = append(document.createElement(tag || "div"), { class: classes.join(" ") || null }, parts);
  return /** @type {ElementOf<Selector>} */ (element);
}

/** @type {(selector: string, ...parts: Part[]) => SVGElement} */
export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return append(element, { class: classes.join(" ") || null }, parts);
}

/** @type {<Built extends Element>(element: Built, ...parts: Part[]) => Built} */
export function fill(element, ...parts) {
  element.replaceChildren();
  return append(element, parts);
}

/** @type {(classes: string, x: number, y: number, content: Part, anchor?: string) => SVGElement} */
export const text = (classes, x, y, content, anchor) => svg("text" + classes, { x, y, "text-anchor": anchor }, content);

/** @type {(classes: string, x: number, y: number, width: number, height: number, radius?: number) => SVGElement} */
export const box = (classes, x, y, width, height, radius = 0) =>
  svg("rect" + classes, { x, y, width, height, rx: radius });

/** @type {(width: number, height: number, label: string, ...parts: Part[]) => SVGElement} */
export function chart(width, height, label, ...parts) {
  const frame = { viewBox: `0 0 ${width} ${height}`, style: `max-width: ${1.25 * width}px` };
  return svg("svg.chart", frame, { role: "img", "aria-label": label }, parts);
}

/**
 * Runs the action for a key, unless a modifier makes it the browser's.
 * @type {(event: KeyboardEvent, actions: Record<string, () => void>) => void}
 */
export function handleKey(event, actions) {
  if (!Object.hasOwn(actions, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  actions[event.key]();
}
