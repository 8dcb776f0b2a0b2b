// One dataset: how its files are read, its columns, and its runs.

import { analyses, call, get } from "./api.js";
import { counted, errorBox, filePicker, fill, guarded, h, table, when } from "./dom.js";
import { launcher, presetFrom } from "./launcher.js";
import { readingPanel } from "./reading.js";
import { runList } from "./run.js";
import { classTree } from "./tree.js";
import { dropZone } from "./upload.js";

function heading(dataset) {
  const [title, errors] = [h("h1", null, dataset.name), errorBox()];
  const rename = guarded(errors, async () => {
    const name = prompt("The dataset's name", title.textContent);
    if (name) fill(title, (await call("PATCH", `/datasets/${dataset.id}`, { name })).name);
  });
  return [
    title,
    h("p.quiet", null,
      `${counted(dataset.files, "file")} of ${dataset.kind} · added ${when(dataset.created_at)} · `,
      h("button.link", { onclick: rename }, "Rename")),
    errors,
  ];
}

function columnsCard(dataset, columns, saveOptions, reload) {
  const errors = errorBox();
  const attach = guarded(errors, async ([file]) => {
    await saveOptions();
    await call("PUT", `/datasets/${dataset.id}/columns/${encodeURIComponent(file.name)}`, file);
    await reload();
  });
  const rows = columns.filter((column) => !column.run).map((column) =>
    [column.name, column.choices.join(", ") || (column.numeric ? "numbers" : "text"), column.origin]);
  const number = dataset.kind === "traces" ? "trace" : "row";
  return h("section.card", null,
    h("h3", null, "Attached columns"),
    h("p.quiet", null,
      "Labels or measured values to select by: one per line in order, or a table with a ",
      h("code", null, number), " column that counts from 0."),
    rows.length > 0 && table(["Column", "Holds", "From"], rows),
    h("div.row", null, filePicker("Attach columns", null, attach)),
    errors);
}

export async function datasetView(page, id, query) {
  const [dataset, columns, runs, all, preset] = await Promise.all([
    get(`/datasets/${id}`),
    get(`/datasets/${id}/columns`),
    get(`/runs?dataset=${id}&limit=200`),
    analyses(),
    presetFrom(query),
  ]);
  const reload = () => datasetView(page, id, query);
  const reading = await readingPanel(dataset, page, preset.datasets?.[0]?.read);
  const offered = all.filter((analysis) => analysis.takes === dataset.kind);
  document.title = `${dataset.name} · Junctura`;
  fill(page,
    heading(dataset),
    h("div.grid", null,
      await launcher(offered, { dataset, columns, preset, beforeRun: reading.saveOptions }),
      reading.elements,
      classTree(runs),
      runs.length > 0 && runList("Runs", runs, all),
      columnsCard(dataset, columns, reading.saveOptions, reload),
      h("section.card", null,
        h("h3", null, "More files"),
        dropZone("Drop files to add them to this dataset", () => dataset, reload))));
  await reading.show();
}
