// Ways to bring data in: dropping files, pasting sequences, or an example.

import { analyses, post, startRun } from "./api.js";
import { errorBox, guarded, h } from "./dom.js";
import { chosenProject, projectPicker } from "./sharing.js";
import { dropZone, nameFor, sendFile } from "./upload.js";

// So that a typing error can be mended without pasting again.
let lastPasted = "";

const create = (name, kind) => post("/datasets", { name, kind, project: chosenProject() });
const open = (dataset) => location.assign(`#/datasets/${dataset.id}`);
const zone = (kind, ...content) => dropZone(content, (files) => create(nameFor(files), kind), open);

function tracesCard() {
  const errors = errorBox();
  const tryExample = guarded(errors, async () =>
    open(await post(`/datasets/example?project=${chosenProject()}`)));
  return h("section.card", { id: "traces" },
    h("header", null,
      h("h2", null, "Break-junction traces"),
      h("button.link", { onclick: tryExample }, "Try an example")),
    zone("traces",
      h("b", null, "Drop a folder or files here"),
      h("small", null, "Text, spreadsheets, NumPy, MATLAB, Igor, TDMS, HDF5 or zip")),
    errors);
}

function sequencesCard(withoutInput) {
  const errors = errorBox();
  const text = h("textarea", {
    rows: 4, required: "", spellcheck: "false", "aria-label": "DNA sequences",
    placeholder: "Paste sequences from 5′ to 3′, one per line or as FASTA",
  }, lastPasted);
  const compute = guarded(errors, async () => {
    lastPasted = text.value;
    const words = text.value.trim().split(/\s+/, 20).join(" ");
    const dataset = await create(`Pasted: ${words.length > 36 ? `${words.slice(0, 35)}…` : words}`, "sequences");
    await sendFile(dataset.id, "pasted.txt", new Blob([text.value]));
    await startRun({ analysis: "dna-conductance", datasets: [dataset.id] });
  });
  return h("section.card", { id: "sequences" },
    h("header", null,
      h("h2", null, "DNA sequences"),
      h("span.row.inner", null,
        withoutInput.map(({ name, title }) => h("a", { href: `#/analyses/${name}` }, title)))),
    h("div.side-by-side", null,
      h("form", { onsubmit: compute }, text, h("button", null, "Compute conductance")),
      h("div", null, zone("sequences", h("small", null, "Or drop files here")))),
    errors);
}

export async function beginnings(projectId) {
  const [all, picker] = await Promise.all([analyses(), projectPicker(projectId)]);
  const withoutInput = all.filter(({ takes }) => takes === "nothing");
  return [picker, h("div.grid.begin", null, tracesCard(), sequencesCard(withoutInput))];
}
