// Cards for a figure, a section of a summary, and a run's table.

import { get } from "../core/api.js";
import { card, definitionList, errorBox, fill, h, showError, table, whenNearScreen, wideCard } from "../core/dom.js";
import { parameterFields } from "../core/forms.js";
import { draw, plotElement, saveButtons } from "./draw.js";
import { linkFigure } from "./selection.js";

/** @typedef {{offset: number, sort?: string, descending?: boolean}} TableQuery */

const PAGE_ROWS = 20;

const addressQuery = () => new URLSearchParams(location.hash.replace(/^[^?]*/, ""));

/**
 * A figure's view is kept in the address as `FIGURE.PARAMETER=VALUE`, so that a link shows the same.
 * @param {string} name @param {FormField[]} view @param {Record<string, string>} values
 */
function rememberView(name, view, values) {
  const query = addressQuery();
  for (const field of view) query.delete(`${name}.${field.name}`);
  for (const [key, value] of Object.entries(values)) query.set(`${name}.${key}`, value);
  history.replaceState(null, "", location.hash.split("?")[0] + (query.size ? `?${query}` : ""));
}

/**
 * @param {Partial<FigureInfo> & {name: string}} info
 * @param {(view: Record<string, string>) => Promise<Figure>} load Called once the card is near the screen.
 * @param {Run} [run] Links the figure to this run's traces.
 */
export function figureCard({ name, title, caption, wide, view = [] }, load, run) {
  const [plot, errors] = [plotElement(name), errorBox()];
  const linked = Object.fromEntries(view.map((field) => [field.name, addressQuery().get(`${name}.${field.name}`)]));
  const fields = parameterFields(view, linked);
  let latestRequest = 0;

  async function show() {
    const request = ++latestRequest;
    plot.classList.add("stale");
    try {
      const values = fields.values();
      const figure = await load(values);
      if (request !== latestRequest || !plot.isConnected) return;
      fill(errors);
      await draw(plot, figure, name);
      plot.classList.remove("stale");
      if (run) await linkFigure({ plot, card: element }, figure.layout.meta ?? {}, run, { figure: name, view: values });
    } catch (error) {
      if (request === latestRequest) showError(errors, error);
    }
  }
  function onchange() {
    rememberView(name, view, fields.values());
    show();
  }

  const open = Object.values(linked).some(Boolean);
  const element = h(
    wide ? "figure.card.wide" : "figure.card",
    h("header", h("h2", title), h("div.figure-tools", saveButtons(plot))),
    errors,
    plot,
    view.length > 0 && h("details", { onchange, open }, h("summary", "Change the view"), fields.element),
    caption && h("figcaption", caption),
  );
  whenNearScreen(element, show);
  return element;
}

/** @param {Run} run @param {FigureInfo} info */
export const runFigureCard = (run, info) =>
  figureCard(info, (view) => get(`/runs/${run.id}/figures/${encodeURIComponent(info.name)}`, view), run);

/** @param {Section} section */
export const sectionCard = ({ title, header, rows }) =>
  header ? wideCard(title, table(header, rows)) : card(title, definitionList(rows));

/** A run's table, a page at a time, sorted by the server. `loaded` settles with the first page. @param {Run} run */
export function tableCard(run) {
  const [body, errors] = [h("div"), errorBox()];
  /** @type {TableQuery} */
  let query = { offset: 0 };

  /** @param {TableQuery} changes */
  async function show(changes) {
    const asked = { ...query, ...changes };
    query = asked;
    try {
      const page = await get(`/runs/${run.id}/table`, { ...asked, limit: PAGE_ROWS });
      if (asked !== query) return;
      /** @type {(Element | null)[]} */
      const buttons = [...body.querySelectorAll("button")];
      const focused = buttons.indexOf(document.activeElement);
      fill(errors);
      fill(body, sortableTable(page), pager(page));
      body.querySelectorAll("button")[focused]?.focus();
    } catch (error) {
      showError(errors, error);
    }
  }

  /** @param {TablePage} page */
  function sortableTable({ columns, constant, titles, text }) {
    // What varies comes first, so that it needs no scrolling.
    const ranks = columns.map((name) => (name === "fingerprint" ? 2 : Number(constant.includes(name))));
    const order = [...columns.keys()].sort((a, b) => ranks[a] - ranks[b]);
    /** @param {string} sort */
    const sortBy = (sort) => show({ sort, offset: 0, descending: sort === query.sort && !query.descending });
    const element = table(
      order.map((i) => h("button", { title: columns[i], onclick: () => sortBy(columns[i]) }, titles[i])),
      text.map((row) => order.map((i) => row[i])),
    );
    const sorted = element.querySelectorAll("th")[order.findIndex((i) => columns[i] === query.sort)];
    sorted?.setAttribute("aria-sort", query.descending ? "descending" : "ascending");
    return element;
  }

  /** @param {TablePage} page */
  function pager({ total, text }) {
    if (total <= PAGE_ROWS) return null;
    /** @param {string} label @param {number} offset */
    const button = (label, offset) =>
      h("button", { disabled: offset < 0 || offset >= total, onclick: () => show({ offset }) }, label);
    const [first, last, all] = [query.offset + 1, query.offset + text.length, total].map((n) => n.toLocaleString());
    const buttons = [button("Previous", query.offset - PAGE_ROWS), button("Next", query.offset + PAGE_ROWS)];
    return h("div.row", buttons, h("span.quiet", `${first} to ${last} of ${all}`));
  }

  return Object.assign(wideCard("Table", errors, body), { id: "table", loaded: show(query) });
}
