// The page around the views. It follows /model, and shows no view while that cannot be read.

import { link, useAddress } from "./address.js";
import { Model, REFRESH_SECONDS, useAnswer } from "./answers.js";
import { get } from "./api.js";
import { storeKey, storedKey } from "./key.js";
import { Trouble, Waiting } from "./parts/layout.js";
import { html, render, useEffect, useRef, useState } from "./preact.js";
import { ExperimentView } from "./views/experiment.js";
import { ExperimentsView } from "./views/experiments.js";
import { ItemView } from "./views/item.js";
import { ItemsView } from "./views/items.js";
import { ModelView } from "./views/model.js";
import { TryView } from "./views/try.js";
import { UsersView } from "./views/users.js";
import { dataName } from "./words.js";

const TABS = {
  try: "Try it",
  users: "Users",
  items: "Items",
  experiments: "Experiments",
  model: "Model",
};
// A view with a `tab` shows one of that tab's things, which its `id` names.
const VIEWS = new Map([
  ["try", { View: TryView }],
  ["users", { View: UsersView }],
  ["items", { View: ItemsView }],
  ["item", { View: ItemView, tab: "items" }],
  ["experiments", { View: ExperimentsView }],
  ["experiment", { View: ExperimentView, tab: "experiments" }],
  ["model", { View: ModelView }],
]);

function Console() {
  const { view, params } = useAddress();
  const name = VIEWS.has(view) ? view : "try";
  const { View, tab = name } = VIEWS.get(name);
  const page = tab === name ? name : link(name, { id: params.get("id") });
  const answer = useAnswer(get(["model"]), { every: REFRESH_SECONDS });
  const model = useLastModel(answer);
  const main = useNewPage(page, TABS[tab]);

  // In an outage the view is hidden and not removed, so a half-filled form is still there after it.
  return html`
    <${Header} name=${name} tab=${tab} model=${answer.reply} />
    <main ref=${main} tabindex="-1">
      ${!answer.reply && html`<${NoModel} answer=${answer} />`}
      ${
        model &&
        html`
        <div class="stack" hidden=${!answer.reply}>
          ${model.problems.map((text) => html`<p class="notice bad" role="alert">${text}</p>`)}
          ${model.data.rows === 0 && html`<${Untrained} />`}
          ${model.provisional && html`<${Provisional} model=${model} />`}
          <${Model.Provider} value=${model}><${View} key=${page} /><//>
        </div>
      `
      }
    </main>
  `;
}

// The latest reply, with a count of `outages`, after each of which everything is asked again.
function useLastModel({ reply, failure }) {
  const last = useRef({ reply: null, outages: 0, isDown: false }).current;
  if (last.isDown && reply) last.outages += 1;
  last.isDown = Boolean(failure);
  last.reply = reply ?? last.reply;
  return last.reply && { ...last.reply, outages: last.outages };
}

// As when a page loads: a new title, and the keyboard starts from the top.
function useNewPage(page, title) {
  const main = useRef();
  const shown = useRef(page);
  useEffect(() => {
    document.title = `${title} · fmrec`;
    if (shown.current === page) return;
    shown.current = page;
    main.current.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page]);
  return main;
}

function Header({ name, tab, model }) {
  // Each tab leads back to where it was left.
  const left = useRef({}).current;
  left[name] = location.hash || link(name);
  return html`
    <header>
      <a class="brand" href="#try"><img src="console/icon.svg" alt="" />fmrec</a>
      ${model && html`<a class="badge" id="data" href="#model">${dataName(model)}</a>`}
      <nav aria-label="Views">
        ${Object.entries(TABS).map(
          ([each, title]) => html`
          <a href=${left[each] ?? link(each)} aria-current=${each === tab ? "page" : null}>
            ${title}
          </a>
        `,
        )}
        <a href="docs">API</a>
      </nav>
    </header>
  `;
}

const Untrained = () => html`
  <p class="notice">
    Nothing has been trained yet. Send items and events through <a href="docs">the API</a>. Until
    a retrain has enough of them, every list is by popularity.
  </p>
`;

const Provisional = ({ model }) => html`
  <p class="notice" id="provisional">
    This is a provisional model, trained in seconds so that you can start.
    ${
      model.retraining
        ? " The full one is being trained, and will replace it."
        : html` The next <a href="#model">retrain</a> replaces it with the full one.`
    }
  </p>
`;

function NoModel({ answer }) {
  if (!answer.failure) return html`<${Waiting} />`;
  if (answer.failure.status === 401) return html`<${KeyForm} answer=${answer} />`;
  return html`
    <section class="card alone">
      <h1>There is nothing to show right now</h1>
      <${Trouble} answer=${answer} />
    </section>
  `;
}

function KeyForm({ answer }) {
  const [answered, setAnswered] = useState(null); // the failure that a key was last typed for
  const isRefused = storedKey() && answered !== answer.failure;

  function submit(event) {
    event.preventDefault();
    storeKey(event.target.key.value.trim());
    setAnswered(answer.failure);
    answer.askAgain();
  }

  return html`
    <form class="card alone stack" onSubmit=${submit}>
      <h1>This service needs its API key</h1>
      <p class=${isRefused ? "bad" : "muted"} role="status">
        ${isRefused ? "That key was not accepted." : "It is kept in this tab only."}
      </p>
      <div class="controls">
        <label>
          API key <input name="key" type="password" autocomplete="off" required autofocus />
        </label>
        <button class="primary">Continue</button>
      </div>
    </form>
  `;
}

render(html`<${Console} />`, document.getElementById("console"));
