// Shows the view that the address names.

import { get } from "./api.js";
import { region } from "./dom.js";
import { modelView } from "./model.js";
import { tryView } from "./try.js";
import { usersView } from "./users.js";

const VIEWS = new Map([["#try", tryView], ["#users", usersView], ["#model", modelView]]);

const show = region(document.querySelector("main"), async () => {
  const hash = VIEWS.has(location.hash) ? location.hash : "#try";
  for (const link of document.querySelectorAll("nav a")) {
    link.toggleAttribute("aria-current", false);
    if (link.hash === hash) link.setAttribute("aria-current", "page");
  }
  return VIEWS.get(hash)(await get(["model"]));
});

addEventListener("hashchange", () => show());
show();
