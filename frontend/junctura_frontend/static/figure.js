// One figure of a result, with the controls that change its view.

import { get } from "./api.js";
import { errorBox, fill, h } from "./dom.js";
import { draw } from "./draw.js";
import { fieldSet } from "./form.js";

export function figureCard(owner, { name, title, caption, wide, view = [] }) {
  const [plot, errors] = [h("div.plot", { "data-name": name }), errorBox()];
  const fields = fieldSet(view);
  let latest = 0;
  async function show() {
    const turn = ++latest;
    try {
      const query = new URLSearchParams(fields.values());
      const figure = await get(`${owner}/figures/${encodeURIComponent(name)}?${query}`);
      if (turn !== latest || !plot.isConnected) return;
      fill(errors);
      await draw(plot, figure, name);
    } catch (error) {
      fill(errors, error.message);
    }
  }
  show();
  return h(wide ? "figure.card.wide" : "figure.card", null,
    h("h3", null, title),
    errors,
    plot,
    view.length > 0 &&
      h("details", { onchange: show }, h("summary", null, "Change the view"), fields.element),
    caption && h("figcaption", null, caption));
}
