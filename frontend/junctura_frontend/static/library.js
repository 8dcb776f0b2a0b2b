// The first page: ways to begin, and every dataset, to search and to compare.

import { BASE, get } from "./api.js";
import { beginnings } from "./beginning.js";
import { detailsLine, sizeOf } from "./details.js";
import { day, empty, errorBox, fill, h } from "./dom.js";
import { projectName } from "./people.js";

const PAGE_SIZE = 30;
const TYPING_PAUSE_MS = 200;

const present = (query) => new URLSearchParams(Object.entries(query).filter(([, value]) => value));
const address = (query) => `#/?${present(query)}`;

function datasetItem(dataset, project, tick) {
  const { id, name, details } = dataset;
  return h("li", null,
    tick,
    h("img", { src: `${BASE}/datasets/${id}/thumbnail.svg`, alt: "", width: 132, height: 56, loading: "lazy" }),
    h("div", null,
      h("a.name", { href: `#/datasets/${id}` }, name),
      detailsLine(details),
      details.notes && h("p.quiet.clipped", null, details.notes)),
    h("div.facts.quiet", null,
      h("div", null, sizeOf(dataset)),
      h("div", null, project && `${projectName(project)} · `, day(dataset.created_at))));
}

function projectTabs(projects, chosen) {
  const tab = (id, name) =>
    h("a", { href: address({ project: id }), "aria-current": id === chosen && "page" }, name);
  return h("nav.tabs", { "aria-label": "Projects" },
    tab(null, "All datasets"),
    projects.length > 1 && projects.map((project) => tab(project.id, projectName(project))),
    h("a.push", { href: `#/projects/${chosen ?? ""}` }, chosen ? "Share this project…" : "New project…"));
}

export async function libraryView(page, _, query) {
  const filter = Object.fromEntries(["project", "search", "offset"].map((key) => [key, query.get(key)]));
  const fetchPage = () => get(`/datasets?${present({ ...filter, limit: PAGE_SIZE + 1 })}`);
  const [first, projects, begin] = await Promise.all([fetchPage(), get("/projects"), beginnings(filter.project)]);
  const [list, errors, ticked] = [h("div"), errorBox(), new Set()];
  const compare = h("button", {
    disabled: true,
    title: "Tick two datasets or more",
    onclick: () => location.assign(`#/compare?datasets=${[...ticked]}`),
  }, "Compare ticked");

  const tick = ({ id, name, kind }) => h("input", {
    type: "checkbox", "aria-label": `Compare ${name}`, checked: ticked.has(id), disabled: kind !== "traces",
    onchange: ({ target }) => {
      ticked[target.checked ? "add" : "delete"](id);
      compare.disabled = ticked.size < 2;
    },
  });
  function show(datasets) {
    const offset = Number(filter.offset);
    const projectOf = (dataset) => projects.length > 1 && projects.find(({ id }) => id === dataset.project);
    const nothing = filter.search
      ? empty("No dataset matches.", "Search looks in names, molecules, solvents, dates, tags and notes.")
      : empty("No datasets here yet.", "Drop last night's folder above, or try the example.");
    fill(list,
      datasets.length === 0 ? nothing : h("ul.datasets", null,
        datasets.slice(0, PAGE_SIZE).map((dataset) => datasetItem(dataset, projectOf(dataset), tick(dataset)))),
      h("div.row", null,
        offset > 0 && h("a.button", { href: address({ ...filter, offset: Math.max(offset - PAGE_SIZE, 0) }) }, "Newer"),
        datasets.length > PAGE_SIZE && h("a.button", { href: address({ ...filter, offset: offset + PAGE_SIZE }) }, "Older")));
  }

  async function search({ target: { value } }) {
    Object.assign(filter, { search: value, offset: null });
    const isCurrent = () => filter.search === value && page.isConnected;
    await new Promise((resolve) => setTimeout(resolve, TYPING_PAUSE_MS));
    if (!isCurrent()) return;
    history.replaceState(null, "", address(filter));
    fill(errors);
    await fetchPage().then((found) => isCurrent() && show(found), (error) => fill(errors, error.message));
  }

  show(first);
  fill(page,
    h("h1", null, "Library"),
    begin,
    projectTabs(projects, filter.project),
    h("div.row", { hidden: first.length === 0 && !filter.search },
      h("input.search", {
        type: "search", value: filter.search, oninput: search,
        "aria-label": "Search", placeholder: "Search by name, molecule, solvent, tag or note",
      }),
      compare),
    errors,
    list);
}
