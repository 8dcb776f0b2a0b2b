// One figure, with the controls that change its view and save it.

import { get } from "./api.js";
import { errorBox, fill, h, whenNear, withCode } from "./dom.js";
import { draw } from "./draw.js";
import { fieldSet } from "./form.js";
import { linkFigure } from "./linked.js";
import { saveButtons } from "./saving.js";

// A figure's view is kept in the address as `FIGURE.PARAMETER=VALUE`, so that a link shows the same.
const addressQuery = () => new URLSearchParams(location.hash.replace(/^[^?]*/, ""));

function remember(name, view, values) {
  const query = addressQuery();
  for (const field of view) query.delete(`${name}.${field.name}`);
  for (const [key, value] of Object.entries(values)) query.set(`${name}.${key}`, value);
  history.replaceState(null, "", location.hash.split("?")[0] + (query.size ? `?${query}` : ""));
}

// `load(viewValues)` gives the figure. It is called when the card first comes near the screen.
export function plotCard({ name, title, caption, wide, view = [] }, load, run) {
  const [plot, errors] = [h("div.plot", { "data-name": name }), errorBox()];
  const linked = view.map((field) => [field.name, addressQuery().get(`${name}.${field.name}`)]);
  const fields = fieldSet(view, Object.fromEntries(linked));
  let latest = 0;

  async function show() {
    const turn = ++latest;
    plot.classList.add("stale");
    try {
      const figure = await load(fields.values());
      if (turn !== latest || !plot.isConnected) return;
      fill(errors);
      await draw(plot, figure, name);
      plot.classList.remove("stale");
      await linkFigure({ plot, card, figure, name, run });
    } catch (error) {
      if (turn === latest) fill(errors, withCode(error.message));
    }
  }
  function onchange() {
    remember(name, view, fields.values());
    show();
  }

  const card = h(wide ? "figure.card.wide" : "figure.card", null,
    h("header", null, h("h2", null, title), h("div.figure-tools", null, saveButtons(plot))),
    errors,
    plot,
    view.length > 0 && h("details", { onchange, open: linked.some(([, value]) => value) },
      h("summary", null, "Change the view"), fields.element),
    caption && h("figcaption", null, caption));
  whenNear(card, show);
  return card;
}

export const figureCard = (owner, figure, run) => plotCard(figure, (values) =>
  get(`${owner}/figures/${encodeURIComponent(figure.name)}?${new URLSearchParams(values)}`), run);
