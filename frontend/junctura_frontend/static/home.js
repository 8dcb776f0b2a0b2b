// The first page: ways to begin, and what is already here.

import { analyses, get, post, startRun } from "./api.js";
import { errorBox, fill, guarded, h, table, when } from "./dom.js";
import { runList } from "./run.js";
import { dropZone, nameFor, sendFile } from "./upload.js";

const PAGE_SIZE = 50;
// So that a typing error can be mended without pasting again.
let lastPasted = "";

const newDataset = (kind) => (files) => post("/datasets", { name: nameFor(files), kind });
const open = (dataset) => location.assign(`#/datasets/${dataset.id}`);

function tracesCard() {
  const errors = errorBox();
  const tryExample = guarded(errors, async () => {
    const dataset = await post("/datasets/example");
    await startRun({ analysis: "pca-nn", datasets: [dataset.id] });
  });
  return h("section.card", { id: "traces" },
    h("h3", null, "Break-junction traces"),
    h("p.quiet", null, "Text, spreadsheets, NumPy, MATLAB, Igor, TDMS, HDF5 or zip files."),
    dropZone("Drop files or a folder here", newDataset("traces"), open),
    h("div.row", null,
      h("button.primary", { onclick: tryExample }, "Try an example"),
      h("span.quiet", null, "Finds the classes among simulated traces.")),
    errors);
}

function sequencesCard(withoutInput) {
  const errors = errorBox();
  const text = h("textarea", {
    rows: 3, required: "", spellcheck: "false", "aria-label": "DNA sequences",
    placeholder: "GGGAGGG\nACGCATGCGT",
  }, lastPasted);
  const compute = guarded(errors, async () => {
    lastPasted = text.value;
    const dataset = await post("/datasets", { name: "Pasted sequences", kind: "sequences" });
    await sendFile(dataset.id, "pasted.txt", new Blob([text.value]));
    await startRun({ analysis: "dna-conductance", datasets: [dataset.id] });
  });
  return h("section.card", { id: "sequences" },
    h("h3", null, "DNA sequences"),
    h("p.quiet", null, "One per line, FASTA or a table, each written 5′ to 3′."),
    h("form", { onsubmit: compute },
      text,
      h("div.row", null, h("button.primary", null, "Compute conductance"))),
    errors,
    dropZone("Or drop files here", newDataset("sequences"), open),
    h("div.row", null,
      h("span.quiet", null, "With no file:"),
      withoutInput.map(({ name, title }) => h("a", { href: `#/analyses/${name}` }, title))));
}

function datasetList(datasets, offset) {
  const rows = datasets.map((dataset) => [
    h("a", { href: `#/datasets/${dataset.id}` }, dataset.name),
    dataset.kind,
    dataset.files.toLocaleString(),
    when(dataset.created_at),
  ]);
  return h("section.card.wide", null,
    h("h3", null, "Datasets"),
    table(["Name", "Holds", "Files", "Added"], rows),
    datasets.length === PAGE_SIZE && h("a", { href: `#/?offset=${offset + PAGE_SIZE}` }, "Older"));
}

export async function homeView(page, _, query) {
  const offset = Number(query.get("offset"));
  const [all, datasets, runs] = await Promise.all([
    analyses(),
    get(`/datasets?limit=${PAGE_SIZE}&offset=${offset}`),
    get("/runs?limit=50"),
  ]);
  fill(page,
    h("h1", null, "Your data"),
    h("div.grid", null,
      tracesCard(),
      sequencesCard(all.filter((a) => a.input_optional || a.takes === "nothing")),
      datasets.length > 0 && datasetList(datasets, offset),
      runs.length > 0 && runList("Latest runs", runs, all)));
}
