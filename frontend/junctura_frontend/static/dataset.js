// What stands above each tab of a dataset: its name and details, and what can be done with it.

import { call, get } from "./api.js";
import { detailsForm, detailsLine, sizeOf } from "./details.js";
import { errorBox, fill, guarded, h } from "./dom.js";
import { mayEdit, projectLine } from "./sharing.js";
import { DATASET_TABS } from "./views.js";

// For a dataset or a run. The trash gives it back, so nothing is asked first.
export const trashButton = (path, errors) => h("button.danger", {
  onclick: guarded(errors, async () => {
    await call("DELETE", path);
    location.assign("#/trash");
  }),
}, "Move to trash");

function tabs(dataset, current) {
  const offered = Object.entries(DATASET_TABS).filter(([, [, , , kind = dataset.kind]]) => kind === dataset.kind);
  return h("nav.tabs", { "aria-label": "Dataset" }, offered.map(([name, [, , title]]) =>
    h("a", { href: `#/${name}/${dataset.id}`, "aria-current": name === current && "page" }, title)));
}

// Gives the element for the tab to fill.
export async function datasetFrame(page, id, tab) {
  const dataset = await get(`/datasets/${id}`);
  const [canEdit, place] = await Promise.all([mayEdit(dataset.project), projectLine("datasets", dataset)]);
  const [heading, editor, errors, body] = [h("header.heading"), h("div"), errorBox(), h("div.view")];

  function show(changed) {
    Object.assign(dataset, changed);
    fill(heading,
      h("div", null,
        h("h1", null, dataset.name),
        detailsLine(dataset.details),
        h("div.row.inner.quiet", null, h("span", null, `${sizeOf(dataset)} ·`), place)),
      h("div.row.inner", null,
        dataset.kind === "traces" && h("a.button", { href: `#/compare?datasets=${id}` }, "Compare"),
        canEdit && [h("button", { onclick: edit }, "Edit details"), trashButton(`/datasets/${id}`, errors)]));
  }
  function edit() {
    fill(editor, detailsForm(dataset, (changed) => {
      fill(editor);
      show(changed);
      body.dispatchEvent(new Event("details"));
    })).querySelector("input").focus();
  }

  show();
  fill(page, heading, errors, editor, tabs(dataset, tab), body);
  return { dataset, canEdit, body, show };
}
