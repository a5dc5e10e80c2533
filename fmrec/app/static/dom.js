// Building blocks for the views. Text only ever becomes text nodes, never markup.

export function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  element.append(...children.flat().filter((child) => child || child === 0));
  return element;
}

// h("p.muted", {title: "x"}, "text", child)
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return fill(element, attributes, children);
}

export const card = (title, aside, ...body) =>
  h("section.card", {}, h("div.heading", {}, h("h2", {}, title), aside), ...body);

export const empty = (message) => h("p.state", {}, message);

// Returns a function that fills `place` with what `load` gives, showing the wait or the failure.
// Only the latest call may draw, since replies can arrive out of order.
export function region(place, load) {
  let latest = 0;
  return async function refresh(...values) {
    const call = ++latest;
    place.setAttribute("aria-busy", "true");
    if (!place.hasChildNodes()) place.append(empty("Loading…"));
    let content;
    try {
      content = await load(...values);
    } catch (error) {
      const retry = h("button", { type: "button", onclick: () => refresh(...values) }, "Try again");
      content = h("div.state.bad", { role: "alert" }, error.message, retry);
    }
    if (call !== latest) return;
    place.replaceChildren(...[content].flat());
    place.removeAttribute("aria-busy");
  };
}
