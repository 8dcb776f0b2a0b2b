// The form that starts a run: which analysis, of which rows, with which parameters.

import { analyses, get, startRun } from "./api.js";
import { conditionEditor } from "./conditions.js";
import { errorBox, fill, guarded, h, when } from "./dom.js";
import { fieldSet } from "./form.js";

// `?again=RUN` repeats a run's settings; `?within=RUN&class=NAME` takes one of its classes.
export async function presetFrom(query) {
  const id = query.get("again") ?? query.get("within");
  if (!id) return {};
  const run = await get(`/runs/${encodeURIComponent(id)}`);
  if (query.has("again")) return run;
  const where = [{ column: "class", run: run.id, values: [query.get("class")] }];
  return { analysis: run.analysis, datasets: run.datasets, where };
}

async function trainedModels(offered) {
  if (!offered.some(({ fields }) => fields.some((field) => field.control === "model"))) return [];
  const runs = await get("/runs?limit=1000");
  return runs
    .filter((run) => run.analysis.endsWith("train") && run.files.includes("model.safetensors"))
    .map((run) => [run.id, `${run.analysis}, ${when(run.created_at)}`]);
}

export async function launcher(offered, { dataset, columns = [], preset = {}, beforeRun }) {
  const models = await trainedModels(offered);
  const datasets = preset.datasets ?? (dataset ? [dataset] : []);
  const conditions = dataset && conditionEditor(dataset.kind, columns, preset.where ?? []);
  const [about, parameters, errors] = [h("p.quiet"), h("div"), errorBox()];
  let chosen, fields;

  const tabs = offered.map((analysis) =>
    h("button", { type: "button", onclick: () => choose(analysis) }, analysis.title));
  function choose(analysis) {
    chosen = analysis;
    tabs.forEach((tab, i) => tab.setAttribute("aria-pressed", offered[i] === analysis));
    const initial = analysis.name === preset.analysis ? preset.parameters : {};
    fields = fieldSet(analysis.fields, initial, models);
    fill(about, analysis.description);
    fill(parameters, fields.element);
    fill(errors);
  }
  choose(offered.find(({ name }) => name === preset.analysis) ?? offered[0]);

  const onsubmit = guarded(errors, async () => {
    await beforeRun?.();
    await startRun({
      analysis: chosen.name,
      datasets: datasets.map(({ id }) => id),
      parameters: fields.values(),
      where: conditions?.values(),
    });
  });
  return h("form.card.wide", { id: "launcher", onsubmit },
    offered.length > 1 && h("div.row.tabs", null, tabs),
    about,
    datasets.length > 1 && h("p", null, `Of ${datasets.map(({ name }) => name).join(", ")}`),
    parameters,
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
