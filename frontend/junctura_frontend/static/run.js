// One run: its progress, and then its results.

import { BASE, analyses, follow, get, post } from "./api.js";
import { errorBox, fill, guarded, h, notes, pairs, stateChip, table, when } from "./dom.js";
import { figureCard } from "./figure.js";
import { tableCard } from "./table.js";

const analysisOf = (run, all) => all.find(({ name }) => name === run.analysis);

export function runList(title, runs, all) {
  const rows = runs.map((run) => [
    h("a", { href: `#/runs/${run.id}` }, analysisOf(run, all).title),
    run.datasets.map(({ name }) => name).join(", "),
    stateChip(run.state),
    run.summary?.headline ?? run.error ?? run.stage,
    when(run.created_at),
  ]);
  return h("section.card.wide", null,
    h("h3", null, title),
    table(["Analysis", "Of", "State", "Outcome", "Started"], rows));
}

const formAddress = (run, query) =>
  `#/${run.datasets.length ? `datasets/${run.datasets[0].id}` : `analyses/${run.analysis}`}` +
  `?${new URLSearchParams(query)}`;

function sectionCard({ title, header, rows }) {
  return h(header ? "section.card.wide" : "section.card", null,
    h("h3", null, title),
    header ? table(header, rows) : pairs(rows));
}

async function classLinks(run) {
  if (run.datasets.length === 0) return [];
  const columns = await get(`/datasets/${run.datasets[0].id}/columns`);
  const classes = columns.find((column) => column.run === run.id && column.name === "class");
  return (classes?.choices ?? []).map((name) =>
    h("a.button", { href: formAddress(run, { within: run.id, class: name }) }, `Analyse class ${name}`));
}

async function results(run, analysis, again) {
  const address = `/runs/${run.id}`;
  const [figures, sections, classes] = await Promise.all([
    get(`${address}/figures`), get(`${address}/sections`), classLinks(run),
  ]);
  const downloads = ["table.csv", "report.html", ...run.files.map((name) => `files/${name}`)];
  const predict = run.analysis === "dna-train" &&
    h("a.button", { href: `#/analyses/dna-predict?model=${run.id}` }, "Predict with this model");
  const plots = figures.map((figure) => figureCard(address, figure));
  const [tables, lists] = [true, false].map((wanted) =>
    sections.filter(({ header }) => Boolean(header) === wanted).map(sectionCard));
  return [
    h("p.headline", null, run.summary.headline),
    notes(run.summary.notes),
    h("div.row", null, again, classes, predict, downloads.map((path) =>
      h("a", { href: `${BASE}${address}/${path}`, download: "" }, `↓ ${path.replace("files/", "")}`))),
    // For sequences the table is the answer; for traces, the figures are.
    h("div.grid", null,
      analysis.takes === "traces" ? [plots, tables, tableCard(run)] : [tableCard(run), plots, tables]),
    h("div.columns", null, lists),
  ];
}

export async function runView(page, id) {
  const [started, all] = await Promise.all([get(`/runs/${id}`), analyses()]);
  const analysis = analysisOf(started, all);
  const [state, stage, bar, errors] = [h("span"), h("p", { role: "status" }), h("progress"), errorBox()];
  const cancel = guarded(errors, () => post(`/runs/${id}/cancel`));
  const body = h("div", null, bar, stage, h("button", { onclick: cancel }, "Cancel"), errors);
  document.title = `${analysis.title} · Junctura`;
  fill(page,
    h("h1", null, analysis.title),
    h("p.quiet", null,
      started.datasets.map((d) => [h("a", { href: `#/datasets/${d.id}` }, d.name), " · "]),
      `run ${started.id} · ${when(started.created_at)} `, state),
    body);

  const run = await follow("/runs", started, (task) => {
    fill(state, stateChip(task.state));
    fill(stage, task.stage || (task.state === "queued" ? "Waiting for a worker" : "Starting"));
    if (task.progress) bar.value = task.progress;
  }, () => page.isConnected);
  if (!run) return;

  fill(state, stateChip(run.state));
  const again = h("a.button", { href: formAddress(run, { again: run.id }) }, "Change and run again");
  fill(body, run.state === "succeeded"
    ? await results(run, analysis, again)
    : [errorBox(run.error), h("div.row", null, again)]);
}
