// The form that starts a run: which analysis, of which rows, with which parameters.

import { analyses, get, startRun } from "./api.js";
import { conditionEditor, labelOf } from "./conditions.js";
import { errorBox, fill, guarded, h, when } from "./dom.js";
import { fieldSet } from "./form.js";
import { isUploading } from "./upload.js";

// What was typed at each address, for when the form is drawn again.
const drafts = new Map();

// `?again=RUN` repeats a run's settings, `?within=RUN&class=NAME` takes one of its classes,
// and `?model=RUN` predicts with its model.
export async function presetFrom(query) {
  const id = query.get("again") ?? query.get("within") ?? query.get("model");
  if (!id) return {};
  const run = await get(`/runs/${encodeURIComponent(id)}`);
  if (query.has("again")) return run;
  if (query.has("model")) {
    const conditions = Object.entries(run.parameters).filter(([name]) => /_(m?ev|k)$|^probe$/.test(name));
    return { parameters: { ...Object.fromEntries(conditions), model: run.id } };
  }
  const where = [{ column: "class", run: run.id, values: [query.get("class")] }];
  return { ...run, parameters: { ...run.parameters, component: null }, where };
}

async function trainedModels(forTraces) {
  const [runs, all] = await Promise.all([get("/runs?with_model=true&limit=200"), analyses()]);
  const ofTraces = (run) => all.find(({ name }) => name === run.analysis).takes === "traces";
  return runs.filter((run) => ofTraces(run) === forTraces).map((run) =>
    [run.id, `${[run.analysis, ...run.datasets.map(({ name }) => name)].join(", ")}, ${when(run.created_at)}: ${run.summary.headline}`]);
}

// Further datasets to take along, such as a blank beside a sample.
async function otherDatasets(dataset, chosen) {
  const boxes = (await get("/datasets?limit=1000"))
    .filter(({ id, kind }) => id !== dataset.id && kind === dataset.kind)
    .map(({ id, name, created_at }) => {
      const box = h("input", { type: "checkbox", value: id, checked: chosen.some((d) => d.id === id) && "" });
      return [box, h("label", null, box, ` ${name} `, h("small", null, when(created_at)))];
    });
  const ids = () => boxes.filter(([box]) => box.checked).map(([box]) => box.value);
  const element = boxes.length > 0 && h("details", { open: ids().length > 0 && "" },
    h("summary", null, "Together with other datasets"),
    h("div.fields.scroll", null, boxes.map(([, label]) => label)));
  return { element, ids };
}

export async function launcher(offered, { dataset, columns = [], preset = {}, beforeRun }) {
  const address = location.hash;
  preset = drafts.get(address) ?? preset;
  const offers = {
    model: await trainedModels(offered[0].takes === "traces"),
    column: [
      ...columns.map((column) => [column.key, labelOf(column)]),
      ["dataset", "dataset"],
      ["folder", "folder"],
      ["file", "file"],
    ],
  };
  const others = dataset && await otherDatasets(dataset, preset.datasets ?? []);
  const conditions = dataset && conditionEditor(dataset.kind, columns, preset.where ?? []);
  const [about, parameters, errors] = [h("p.quiet"), h("div"), errorBox()];
  let chosen, fields;

  const tabs = offered.map((analysis) =>
    h("button", { type: "button", onclick: () => choose(analysis) }, analysis.title));
  function choose(analysis) {
    chosen = analysis;
    tabs.forEach((tab, i) => tab.setAttribute("aria-pressed", offered[i] === analysis));
    // Ranges and conditions carry over from one analysis to the next; a model does not.
    const initial = fields ? { ...fields.values(), model: null } : preset.parameters;
    fields = fieldSet(analysis.fields.filter((f) => !(dataset && f.replaces_dataset)), initial, offers);
    fill(about, analysis.description);
    fill(parameters, fields.element);
    fill(errors);
  }
  choose(offered.find(({ name }) => name === preset.analysis) ?? offered[0]);

  const request = () => ({
    analysis: chosen.name,
    datasets: dataset ? [dataset.id, ...others.ids()] : [],
    parameters: fields.values(),
    where: conditions?.values(),
  });
  const remember = () =>
    drafts.set(address, { ...request(), datasets: request().datasets.map((id) => ({ id })) });
  const onsubmit = guarded(errors, async () => {
    if (request().datasets.some(isUploading)) throw new Error("Files are still being sent. Wait for them.");
    await beforeRun?.();
    await startRun(request());
  });
  return h("form.card.wide", { id: "launcher", onsubmit, oninput: remember, onchange: remember, onclick: remember },
    offered.length > 1 && h("div.row.tabs", null, tabs),
    about,
    parameters,
    others?.element,
    conditions?.element,
    errors,
    h("div.row", null, h("button.primary", null, "Run")));
}

// An analysis that needs no dataset.
export async function launcherView(page, name, query) {
  const analysis = (await analyses()).find((each) => each.name === name);
  if (!analysis) throw new Error("There is no such analysis.");
  const form = await launcher([analysis], { preset: await presetFrom(query) });
  fill(page, h("h1", null, analysis.title), h("div.grid", null, form));
}
