// Items as rows of a list, and the dialog of similar ones.

import { get } from "./api.js";
import { empty, h, region } from "./dom.js";

export const nameOf = (item) => item.title || item.item_id;

export const SOURCES = { personal: "Personal", attributes: "From attributes", popular: "Popular" };

export function row(item, notes, aside) {
  const title = h("button.plain.title", { type: "button", onclick: () => showSimilar(item) }, nameOf(item));
  return h("li", {}, h("div.about", {}, title, notes), aside);
}

export const genres = (item) => h("small", {}, item.genres.slice(0, 4).join(" · "));

export function recommendations(items, scale, who = "you") {
  if (!items.length) return empty("Nothing is left to recommend with these filters.");
  return h("ol.rows", {}, items.map((item) => row(item, [genres(item), reason(item, scale, who)], predicted(item))));
}

function reason(item, scale, who) {
  const event = item.because?.find((term) => term.item_id && (term.rating == null || share(term.rating, scale) >= 0.4));
  if (!event) return null;
  const verb = event.rating == null ? "chose" : share(event.rating, scale) >= 0.7 ? "liked" : "rated";
  return h("small.why", {}, `Because ${who} ${verb} ${nameOf(event)}`);
}

const share = (rating, scale) => (scale ? (rating - scale[0]) / (scale[1] - scale[0]) : 1);

function predicted(item) {
  if (item.rating != null) return h("span.value.rating", { title: "Predicted rating" }, item.rating.toFixed(1));
  return item.probability != null && h("span.value", { title: "Chance of liking it" }, percent(item.probability));
}

const percent = (value) => `${Math.round(100 * value)}%`;

const loadSimilar = region(document.getElementById("similar-list"), async (item) => {
  const { items } = await get(["similar", item.item_id], { n: 8 });
  if (!items.length) return empty("There are no other items.");
  return h("ul.rows", {}, items.map((other) => row(other, genres(other), h("span.muted", {}, percent(other.score)))));
});

function showSimilar(item) {
  const dialog = document.getElementById("similar");
  document.getElementById("similar-title").textContent = `Similar to ${nameOf(item)}`;
  document.getElementById("similar-list").replaceChildren();
  if (dialog.open) dialog.querySelector("button").focus();
  else dialog.showModal();
  loadSimilar(item);
}
