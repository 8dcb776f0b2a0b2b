// Choosing what to compare: datasets, the classes of a column, or two runs.

import { get, startRun } from "./api.js";
import { labelOf } from "./conditions.js";
import { differencesView, runPicker } from "./differences.js";
import { card, empty, errorBox, fill, guarded, h, options, table, when } from "./dom.js";

const isBlank = ({ name, details }) =>
  /blank|\bbare\b|\bpure\b|\bcontrol\b|\bsolvent\b/i.test([name, details.molecule, ...details.tags].join(" "));

// The reference goes first. As on the server, names that repeat are numbered.
function compareDatasets(datasets, lengthOf) {
  const ordered = datasets.toSorted((a, b) => isBlank(b) - isBlank(a));
  const repeats = new Set(ordered.map(({ name }) => name)).size < ordered.length;
  const lengths = ordered
    .map((dataset, i) => [repeats ? `${dataset.name} (${i + 1})` : dataset.name, lengthOf(dataset)])
    .filter(([, length]) => length !== "");
  const isSeries = new Set(lengths.map(([, length]) => Number(length))).size > 1;
  const parameters = isSeries ? { lengths: Object.fromEntries(lengths) } : {};
  return startRun({ analysis: "compare", datasets: ordered.map(({ id }) => id), parameters });
}

function datasetsCard(datasets, chosen) {
  if (datasets.length < 2) {
    return card("Datasets", empty("There is no second dataset of traces yet.",
      h("a", { href: "#/" }, "Add one in the library, such as the blank")));
  }
  const only = chosen.length === 1 && chosen[0];
  // After those that are chosen: blanks, and first those in the same solvent.
  const rank = (each) => 4 * chosen.includes(each) + isBlank(each) * (2 + (each.details.solvent === chosen[0]?.details.solvent));
  const inputs = new Map(datasets.toSorted((a, b) => rank(b) - rank(a)).map((each) => [each, {
    ticked: h("input", { type: "checkbox", checked: chosen.includes(each), "aria-label": `Compare ${each.name}` }),
    length: h("input", { type: "number", min: 0, step: "any", value: each.details.length_nm, "aria-label": `Length of ${each.name}` }),
  }]));
  const errors = errorBox();
  const start = (choose) => guarded(errors, () => {
    if (choose().length < 2) throw new Error("Tick two datasets or more.");
    return compareDatasets(choose(), (each) => inputs.get(each).length.value);
  });
  const rows = [...inputs].map(([each, { ticked, length }]) => [
    h("label", null, ticked, " ", each.name),
    each.details.molecule,
    each.details.solvent,
    when(each.created_at),
    length,
    only && each !== only && h("button", { type: "button", onclick: start(() => [each, only]) }, "Compare with this"),
  ].slice(0, only ? 6 : 5));
  const ticked = () => [...inputs.keys()].filter((each) => inputs.get(each).ticked.checked);
  return card("Datasets", h("form.comparing", { onsubmit: start(ticked) },
    h("p.quiet", null, "Overlays their histograms per trace and compares their peaks. With lengths, it fits the decay constant."),
    table(["Dataset", "Molecule", "Solvent", "Added", "Length (nm)", ...(only ? ["At once"] : [])], rows),
    errors,
    h("div.row", null, h(only ? "button" : "button.primary", null, "Compare ticked"))));
}

async function classesCard(dataset) {
  const columns = (await get(`/datasets/${dataset.id}/columns`))
    .filter(({ name, choices }) => name !== "quality" && choices.length > 1);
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
