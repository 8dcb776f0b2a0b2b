// Choosing what to compare: datasets, the classes of a column, or two runs.

import { get, offeredColumns, startRun } from "./api.js";
import { labelOf } from "./conditions.js";
import { differencesView, runPicker } from "./differences.js";
import { card, empty, errorBox, fill, guarded, h, options, table, when } from "./dom.js";

const isBlank = ({ name, details }) =>
  /blank|\bbare\b|\bpure\b|\bcontrol\b|\bsolvent\b/i.test([name, details.molecule, ...details.tags].join(" "));

// The blank goes first. As on the server, names that repeat are numbered.
function compareDatasets(datasets, inputs) {
  const ordered = datasets.toSorted((a, b) => isBlank(b) - isBlank(a));
  const repeats = new Set(ordered.map(({ name }) => name)).size < ordered.length;
  const named = ordered.map((each, i) => [repeats ? `${each.name} (${i + 1})` : each.name, inputs.get(each)]);
  const lengths = named.filter(([, { length }]) => length.value).map(([name, { length }]) => [name, Number(length.value)]);
  return startRun({
    analysis: "compare",
    datasets: ordered.map(({ id }) => id),
    parameters: new Set(lengths.map(([, length]) => length)).size > 1 ? { lengths: Object.fromEntries(lengths) } : {},
    where: named.filter(([, { part }]) => part.value).map(([dataset, { part }]) => ({ ...JSON.parse(part.value), dataset })),
  });
}

const classColumns = async (dataset) => (await offeredColumns(dataset.id))
  .filter(({ name, run, choices }) => (!run || name === "class") && choices.length > 0);

// A dataset's row. Its classes are fetched once it is ticked.
function inputsOf(dataset, isChosen, errors) {
  const part = h("select", { "aria-label": `Traces of ${dataset.name}` }, options([["", "all"]]));
  const onchange = guarded(errors, async () => {
    part.hidden = !ticked.checked;
    if (part.hidden || part.children.length > 1) return;
    part.append(...(await classColumns(dataset)).map((column) => h("optgroup", { label: labelOf(column) },
      options(column.choices.map((value) => [JSON.stringify({ column: column.name, run: column.run, values: [value] }), value])))));
  });
  const ticked = h("input", { type: "checkbox", checked: isChosen, "aria-label": `Compare ${dataset.name}`, onchange });
  const length = h("input", { type: "number", min: 0, step: "any", value: dataset.details.length_nm, "aria-label": `Length of ${dataset.name}` });
  onchange();
  return { ticked, part, length };
}

const described = ({ details: { molecule, solvent }, created_at }) =>
  [[molecule, solvent].filter(Boolean).join(" in "), when(created_at)].filter(Boolean).join(" · ");

function datasetsCard(datasets, chosen) {
  if (datasets.length < 2) {
    return card("Datasets", empty("There is no second dataset of traces yet.",
      h("a", { href: "#/" }, "Add one in the library, such as the blank")));
  }
  const only = chosen.length === 1 && chosen[0];
  // After those that are chosen: blanks, and first those in the same solvent.
  const rank = (each) => 4 * chosen.includes(each) + isBlank(each) * (2 + (each.details.solvent === chosen[0]?.details.solvent));
  const errors = errorBox();
  const inputs = new Map(datasets.toSorted((a, b) => rank(b) - rank(a)).map((each) =>
    [each, inputsOf(each, chosen.includes(each), errors)]));
  const start = (choose) => guarded(errors, () => {
    if (choose().length < 2) throw new Error("Tick two datasets or more.");
    return compareDatasets(choose(), inputs);
  });
  const rows = [...inputs].map(([each, { ticked, part, length }]) => [
    h("div.wraps", null, h("label", null, ticked, " ", each.name), h("small", null, described(each))),
    part,
    length,
    only && each !== only && h("button", { type: "button", onclick: start(() => [each, only]) }, "Compare with this"),
  ].slice(0, only ? 4 : 3));
  const ticked = () => [...inputs.keys()].filter((each) => inputs.get(each).ticked.checked);
  return card("Datasets", h("form.comparing", { onsubmit: start(ticked) },
    h("p.quiet", null, "Overlays their histograms per trace and compares their peaks. With lengths, it fits the decay constant."),
    table(["Dataset", "Traces", "Length (nm)", ...(only ? [h("span.unseen", null, "At once")] : [])], rows),
    errors,
    h("div.row", null, h(only ? "button" : "button.primary", null, "Compare ticked"))));
}

async function classesCard(dataset) {
  const columns = await classColumns(dataset);
  const offered = [...columns.map((column) => [column.key, labelOf(column)]), ["folder", "folder"], ["file", "file"]];
  const [column, against] = [offered, [["", "nothing"], ...offered]].map((entries) => h("select", null, options(entries)));
  const errors = errorBox();
  const onsubmit = guarded(errors, () => startRun({
    analysis: "compare", datasets: [dataset.id], parameters: { column: column.value, against: against.value || null },
  }));
  return card(`Classes within ${dataset.name}`, h("form", { onsubmit },
    h("div.row", null,
      h("label", null, "Compare by ", column),
      h("label", null, "Agreement with ", against),
      h("button", null, "Compare classes")),
    errors));
}

export async function compareView(page, _, query) {
  const [ids, runIds] = ["datasets", "runs"].map((name) => query.get(name)?.split(",") ?? []);
  if (runIds.length > 0) return differencesView(page, runIds, query);
  const [all, runs] = await Promise.all([get("/datasets?limit=1000"), get("/runs?limit=200")]);
  const datasets = all.filter(({ kind, files }) => kind === "traces" && files > 0);
  const chosen = datasets.filter(({ id }) => ids.includes(id));
  fill(page,
    h("h1", null, chosen.length === 1 ? `Compare ${chosen[0].name}` : "Compare"),
    h("div.grid", null,
      datasetsCard(datasets, chosen),
      chosen.length === 1 && await classesCard(chosen[0]),
      card("Two runs",
        h("p.quiet", null, "The settings that differ, and how far their classes or DNA conductances agree."),
        runPicker(runs, [], 0))));
}
