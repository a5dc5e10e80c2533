// One user's history beside their recommendations.

import { get } from "./api.js";
import { card, empty, h, region } from "./dom.js";
import { SOURCES, recommendations, row } from "./items.js";

const PAGE = 12;

export function usersView(model) {
  const [history, list] = [h("div", { id: "history" }), h("div", { id: "list", "aria-live": "polite" })];
  const [total, source] = [h("span.muted"), h("span.badge")];
  const option = (value, text = value) => h("option", { value }, text);
  const user = h("input", { value: model.example.user_id, required: true, maxlength: 256, autocomplete: "off" });
  const genre = h("select", { disabled: !model.genres.length }, option("", "All"), model.genres.map((name) => option(name)));
  const sort = h("select", {}, option("score", "Relevance"), model.settings.rating && option("rating", "Predicted rating"));
  const diversity = h("input", { type: "range", min: 0, max: 1, step: 0.1, value: 0 });
  let shown = user.value;

  const loadHistory = region(history, async (offset) => {
    const reply = await get(["users", shown, "ratings"], { n: PAGE, offset });
    total.textContent = reply.total ? `${offset + 1}–${offset + reply.ratings.length} of ${reply.total}` : "";
    if (!reply.total) return empty("This user has no history, so the list cannot be personal.");
    const turn = (text, to) =>
      h("button", { type: "button", disabled: to < 0 || to >= reply.total, onclick: () => turnTo(text, to) }, text);
    return [
      h("ul.rows", {}, reply.ratings.map(pastRow)),
      h("div.controls", {}, turn("Newer", offset - PAGE), turn("Older", offset + PAGE)),
    ];
  });

  async function turnTo(text, offset) {
    await loadHistory(offset);
    const buttons = [...history.querySelectorAll(".controls button:enabled")];
    (buttons.find((button) => button.textContent === text) ?? buttons[0])?.focus({ preventScroll: true });
  }

  const loadList = region(list, async () => {
    const query = { genre: genre.value, sort: sort.value, diversity: diversity.value, explain: true };
    const reply = await get(["recommend", shown], query);
    source.textContent = SOURCES[reply.source];
    return recommendations(reply.items, model.data.scale, "they");
  });

  function show(event) {
    event?.preventDefault();
    shown = user.value;
    loadHistory(0);
    loadList();
  }

  for (const control of [genre, sort, diversity]) control.addEventListener("input", () => loadList());
  show();
  const field = (text, control) => h("label.grow", {}, text, control);
  const form = h(
    "form.controls.card",
    { onsubmit: show },
    [field("User id", user), h("button.primary", {}, "Show")],
    [field("Genre", genre), field("Sort by", sort), field("Diversity", diversity)],
  );
  return [
    h("h1", {}, "What each user gets"),
    h("p.lead", {}, "Their history beside their list. Click any title for similar ones."),
    h("div.stack", {}, form, h("div.columns", {}, card("History", total, history), card("Recommendations", source, list))),
  ];
}

function pastRow(event) {
  const date = event.timestamp == null ? "" : new Date(event.timestamp * 1000).toLocaleDateString([], { dateStyle: "medium" });
  return row(event, h("small", {}, date), event.rating != null && h("span.value.rating", {}, event.rating));
}
