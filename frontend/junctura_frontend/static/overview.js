// A dataset at a glance: its histograms and drift, made unasked, and the tree of its runs.

import { call, follow, get, post, startRun } from "./api.js";
import { empty, errorBox, fill, guarded, h, reloadView, withCode } from "./dom.js";
import { figureCard } from "./figure.js";
import { fieldSet } from "./form.js";
import { awaitRun } from "./progress.js";
import { runNotes, typeset } from "./results.js";
import { tableCard } from "./table.js";
import { runTree } from "./tree.js";

// Beyond this many rows a slow analysis waits to be asked for, since it would hold up others.
const MOST_ROWS_UNASKED = 20_000;

const defaultRun = (id, analysis, start) => post(`/datasets/${id}/overview`, { analysis, start });

async function figuresOf(run, isWanted) {
  const figures = await get(`/runs/${run.id}/figures`);
  return figures.filter(isWanted).map((figure) => figureCard(`/runs/${run.id}`, figure, run));
}

// Asks for the read options that the error names, and for no others.
async function missingOptionsForm({ error, missing_options, datasets: [{ id, read }] }) {
  const isNamed = ({ name }) => missing_options.includes(name) || error.includes(`\`${name}\``);
  const named = (await get("/read-options")).filter(isNamed).map((field) => ({ ...field, advanced: false }));
  const [fields, errors] = [fieldSet(named, read), errorBox()];
  const onsubmit = guarded(errors, async () => {
    await call("PATCH", `/datasets/${id}`, { read: { ...read, ...fields.values() } });
    reloadView();
  });
  return h("form.card.wide.asking", { onsubmit },
    h("h2", null, "The files do not say how to read them"),
    h("p", null, withCode(error)),
    fields.element,
    errors,
    h("div.row", null,
      h("button.primary", null, "Read the files"),
      h("a", { href: `#/files/${id}` }, "All read options, and saved profiles")));
}

// Fills `slot` with `present(run)` once the run has succeeded, or with what stands in the way.
async function showRun(slot, id, analysis, started, { offer, present }) {
  const run = started && await awaitRun(slot, started);
  if (!slot.isConnected) return;
  if (run?.state === "succeeded") return fill(slot, await present(run));
  if (run?.missing_options.length) return fill(slot, await missingOptionsForm(run));
  const errors = errorBox(run?.error);
  const start = guarded(errors, async () =>
    showRun(slot, id, analysis, await post("/runs", { analysis, datasets: [id] }), { offer, present }));
  fill(slot, h("div.card.wide", null, errors, h("div.row.inner", null,
    run?.error && h("a.button", { href: `#/files/${id}` }, "Check the files and how they are read"),
    h("button", { onclick: start }, run?.error ? "Try again" : offer))));
}

const lead = (run, link) => h("div.wide", null,
  h("p.headline", null, typeset(run.summary.headline), " ", h("a", { href: `#/runs/${run.id}` }, link)),
  h("p.quiet.read-as", null,
    Object.entries(run.summary.read_as ?? {}).map(([name, how]) => [`${name}: `, withCode(how), " · "]),
    h("a", { href: `#/files/${run.datasets[0].id}` }, "How the files are read")),
  runNotes(run.summary.notes));

async function tracesOverview(slot, { dataset, show }) {
  const { id } = dataset;
  const yieldSlot = h("div.slot");
  await showRun(slot, id, "histograms", await defaultRun(id, "histograms", true), {
    offer: "Make the histograms",
    async present(run) {
      show({ rows: (await get(`/datasets/${id}`)).rows });
      const figures = await figuresOf(run, ({ name }) => ["histogram-1d", "histogram-2d", "drift"].includes(name));
      return [lead(run, "Peaks, lengths and correlation"), figures, yieldSlot];
    },
  });
  if (!yieldSlot.isConnected) return;
  const filtering = await defaultRun(id, "remove-tunnelling", dataset.rows <= MOST_ROWS_UNASKED);
  await showRun(yieldSlot, id, "remove-tunnelling", filtering, {
    offer: "Measure the yield",
    present: (run) => figuresOf(run, ({ name }) => name === "yield"),
  });
}

async function sequencesOverview(slot, { dataset: { id }, show }) {
  const started = await post(`/datasets/${id}/readings`, {});
  const waiting = () => fill(slot, h("progress.wide", { "aria-label": "Reading the files" }));
  const reading = await follow("/readings", started, waiting, () => slot.isConnected);
  if (!reading) return;
  show({ rows: reading.rows });
  await showRun(slot, id, "dna-conductance", await defaultRun(id, "dna-conductance", reading.rows <= MOST_ROWS_UNASKED), {
    offer: "Compute conductance",
    present: async (run) => [lead(run, "All results"), await figuresOf(run, (_, i) => i < 2), tableCard(run)],
  });
}

async function nextStep({ id, kind }) {
  const errors = errorBox();
  const sort = guarded(errors, () => startRun({ analysis: "sort", datasets: [id] }));
  const step = (button, hint) => [h("div.row.next", null, button, h("span.quiet", null, hint)), errors];
  const link = (href, text) => h("a.button.primary", { href }, text);
  if (kind === "sequences") {
    const hint = "Give lists of dephasing, coupling or temperature.";
    return step(link(`#/analyse/${id}?analysis=dna-conductance`, "Compare conditions"), hint);
  }
  const sorted = await defaultRun(id, "sort", false);
  if (sorted && !["failed", "cancelled"].includes(sorted.state)) {
    return step(link(`#/runs/${sorted.id}`, "Open the sorted traces"), typeset(sorted.headline ?? "Sorting is under way."));
  }
  const hint = "Removes tunnelling, finds the molecular classes and fits each. It needs no settings.";
  return step(h("button.primary", { onclick: sort }, "Sort the traces"), hint);
}

export async function overviewView(page, id, _, frame) {
  const { dataset } = frame;
  if (dataset.files === 0) {
    return fill(page, empty("This dataset has no files yet.", h("a", { href: `#/files/${id}` }, "Add some")));
  }
  const [notes, slot, tree] = [h("p.own-notes"), h("div.slot"), h("div.slot")];
  const showNotes = () => fill(notes, dataset.details.notes);
  page.addEventListener("details", showNotes);
  const showTree = async () => page.isConnected && fill(tree, await runTree(id));
  fill(page, showNotes(), await nextStep(dataset), h("div.grid", null, slot, tree));
  await Promise.all([showTree(), (dataset.kind === "traces" ? tracesOverview : sequencesOverview)(slot, frame)]);
  await showTree();
}
