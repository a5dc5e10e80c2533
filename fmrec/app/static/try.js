// Rate a few items and watch the list change. The ratings live in this page alone.

import { get, post } from "./api.js";
import { card, empty, h, region } from "./dom.js";
import { SOURCES, genres, nameOf, recommendations, row } from "./items.js";

const given = new Map(); // item id → {item, stars}, oldest first

export function tryView(model) {
  const scale = model.data.scale;
  const [found, mine, list] = [h("div.picks"), h("div.picks"), h("div", { id: "list", "aria-live": "polite" })];
  const source = h("span.badge");
  const clear = h("button.plain.link", { type: "button", onclick: () => (given.clear(), changed()) }, "Clear");

  // Five stars are spread over whatever scale the model has.
  const ratingOf = (stars) =>
    scale[1] === 5 && scale[0] <= 1 ? stars : Math.min(scale[1], scale[0] + ((scale[1] - scale[0]) * (stars - 1)) / 4);

  function picker(item) {
    const choose = (stars) => {
      const same = given.get(item.item_id)?.stars === stars;
      given.delete(item.item_id);
      if (!same) given.set(item.item_id, { item, stars });
      changed();
    };
    const button = (selector, stars, label, text) =>
      h(selector, { type: "button", "aria-label": label, "data-stars": stars, onclick: () => choose(stars) }, text);
    const buttons = scale
      ? [1, 2, 3, 4, 5].map((stars) => button("button.plain", stars, `${stars} of 5 stars`, "★"))
      : button("button.toggle", 1, "Choose", "Choose");
    return paint(h(scale ? "div.stars" : "div", { role: "group", "aria-label": nameOf(item), "data-id": item.item_id }, buttons));
  }

  function paint(group) {
    const stars = given.get(group.dataset.id)?.stars ?? 0;
    for (const button of group.children) {
      button.classList.toggle("lit", button.dataset.stars <= stars);
      button.setAttribute("aria-pressed", Number(button.dataset.stars) === stars);
    }
    return group;
  }

  const pickList = (items) => h("ul.rows", {}, items.map((item) => row(item, genres(item), picker(item))));

  const search = region(found, async (q) => {
    const { items } = await get(["items"], { q, n: 6 });
    return items.length ? pickList(items) : empty(`No title matches “${q}”.`);
  });

  const recommend = region(list, async () => {
    const history = [...given].map(([item_id, { stars }]) => ({ item_id, rating: scale && ratingOf(stars) }));
    const reply = await post("recommend", { history, explain: true });
    source.textContent = SOURCES[reply.source];
    return recommendations(reply.items, scale);
  });

  function changed() {
    const focused = mine.contains(document.activeElement) && document.activeElement;
    const items = [...given.values()].reverse().map(({ item }) => item);
    mine.replaceChildren(items.length ? pickList(items) : empty("None yet. Start with something you love."));
    // Redrawing would drop the keyboard's place.
    if (focused) (mine.querySelector("[aria-pressed=true]") ?? box).focus();
    clear.hidden = !items.length;
    found.querySelectorAll("[data-id]").forEach(paint);
    recommend();
  }

  const box = h("input", {
    type: "search",
    placeholder: "Search by title",
    "aria-label": "Search by title",
    maxlength: 200,
    oninput: () => search(box.value),
  });
  search("");
  changed();
  return [
    h("h1", {}, "Rate a few, and watch the list change"),
    h("p.lead", {}, "Each click asks the live model again. Nothing you do here is stored."),
    h(
      "div.columns",
      {},
      h("div.stack", {}, card("Find something you know", null, box, found), card("Your ratings", clear, mine)),
      card("Recommended for you", source, list),
    ),
  ];
}
