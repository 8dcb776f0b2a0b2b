// A dataset's files: how they are read, adding more, and attaching columns.

import { call, get } from "./api.js";
import { errorBox, filePicker, fill, guarded, h, reloadView, table } from "./dom.js";
import { readingPanel } from "./reading.js";
import { dropZone } from "./upload.js";

function columnsCard(dataset, columns, canEdit) {
  const errors = errorBox();
  const attach = guarded(errors, async ([file]) => {
    await call("PUT", `/datasets/${dataset.id}/columns/${encodeURIComponent(file.name)}`, file);
    reloadView();
  });
  const toggle = (name, hidden) => guarded(errors, async () => {
    await call("PATCH", `/datasets/${dataset.id}/columns`, { name, hidden });
    card.replaceWith(columnsCard(dataset, await get(`/datasets/${dataset.id}/columns`), canEdit));
  });
  const list = (hidden, verb) => {
    const rows = columns.filter((column) => !column.run && column.hidden === hidden).map(({ name, choices, numeric, origin }) => [
      name,
      choices.join(", ") || (numeric ? "numbers" : "text"),
      origin,
      canEdit && h("button.link", { "aria-label": `${verb} ${name}`, onclick: toggle(name, !hidden) }, verb),
    ]);
    return rows.length > 0 && table(["Column", "Holds", "From", h("span.unseen", null, "Actions")], rows);
  };
  const hidden = list(true, "Show");
  const number = dataset.kind === "traces" ? "trace" : "row";
  const card = h("section.card", null,
    h("h2", null, "Attached columns"),
    h("p.quiet", null,
      "Labels or measured values to select by: one per line in order, or a table with a ",
      h("code", null, number), " column that counts from 0."),
    list(false, "Hide"),
    hidden && h("details", null, h("summary", null, "Hidden columns"), hidden),
    canEdit && h("div.row", null, filePicker("Attach columns", null, attach)),
    errors);
  return card;
}

export async function filesView(page, id, _, { dataset, canEdit }) {
  const [columns, reading] = await Promise.all([
    get(`/datasets/${id}/columns`), readingPanel(dataset, page, canEdit),
  ]);
  fill(page, h("div.grid", null,
    dataset.files > 0 && reading.elements,
    canEdit && h("section.card", null,
      h("h2", null, "More files"),
      dropZone("Drop files to add them to this dataset", () => dataset, reloadView)),
    columnsCard(dataset, columns, canEdit)));
  if (dataset.files > 0) await reading.show();
}
