// What a finished run shows: its notes, classes, figures and tables.

import { classColors, get, startRun } from "./api.js";
import { classEditor } from "./classes.js";
import { counted, errorBox, guarded, h, notes, pairs, swatch, table } from "./dom.js";
import { figureCard } from "./figure.js";
import { publishCard } from "./publish.js";
import { tableCard } from "./table.js";

// Notes that begin so tell of lost data or a doubtful result, and are never folded away.
const URGENT = /^(.{0,200}: )?(Warning|Could not be read|Skipped|Selected)/;

export function runNotes(texts) {
  const others = texts.filter((text) => !URGENT.test(text));
  return [
    notes(texts.filter((text) => URGENT.test(text))),
    others.length > 0 && h("details.remarks", { open: others.join("").length < 400 },
      h("summary", null, `${counted(others.length, "note")} on this result`), notes(others)),
  ];
}

export const classCondition = (run, name) => [{ column: "class", run: run.id, values: [name] }];

export const selectionAddress = (tab, datasetId, where, more) =>
  `#/${tab}/${datasetId}?${new URLSearchParams({ where: JSON.stringify(where), ...more })}`;

function classCard(run, row, color, errors) {
  const [first, ...others] = run.datasets.map(({ id }) => id);
  const where = classCondition(run, row.class);
  // A component's number means something else within a class.
  const parameters = run.analysis === "pca-nn" ? { ...run.parameters, component: "auto" } : {};
  const split = guarded(errors, () => startRun({ analysis: "pca-nn", datasets: [first, ...others], parameters, where }));
  const peak = row.peak_log_g0 ?? row.center_log_g0;
  return h("li.card", null,
    h("header", null, h("b", null, swatch(color), String(row.class)), h("span.share", null, `${row.share_percent}%`)),
    h("p.quiet", null, [
      counted(row.traces, "trace"),
      peak != null && `log G ${peak.toFixed(2).replace("-", "−")}`,
      row.plateau_length_nm != null && `${row.plateau_length_nm.toFixed(2)} nm`,
    ].filter(Boolean).join(" · ")),
    row.traces > 0 && h("div.row", null,
      h("a", { href: selectionAddress("traces", first, where, { run: run.id }) }, "Browse"),
      h("button.link", { onclick: split }, "Split this class"),
      h("a", { href: selectionAddress("analyse", first, where, { with: others }) }, "Analyse…")));
}

async function classCards(run) {
  const rows = (run.summary.classes ?? []).filter((row) => row.traces != null && row.share_percent != null);
  if (rows.length === 0) return [];
  const [colors, errors] = [await classColors(rows.map((row) => row.class)), errorBox()];
  return [
    h("ul.classes", { "aria-label": "Classes" }, rows.map((row) => classCard(run, row, colors[row.class], errors))),
    errors,
    classEditor(run),
  ];
}

const sectionCard = ({ title, header, rows }) => h(header ? "section.card.wide" : "section.card", null,
  h("h2", null, title),
  header ? table(header, rows) : pairs(rows));

function figureOf(run, figure) {
  if (run.analysis !== "train-filter" || figure.name !== "wall") return figureCard(`/runs/${run.id}`, figure, run);
  const element = h("div.wide");
  import("./wall.js").then(({ showWall }) => showWall(element, run));
  return element;
}

export async function results(run, analysis) {
  const [figures, sections, classes] = await Promise.all([
    get(`/runs/${run.id}/figures`), get(`/runs/${run.id}/sections`), classCards(run),
  ]);
  const plots = figures.map((figure) => figureOf(run, figure));
  const [tables, lists] = [true, false].map((wanted) =>
    sections.filter(({ header }) => Boolean(header) === wanted).map(sectionCard));
  return [
    h("p.headline", null, run.summary.headline),
    runNotes(run.summary.notes),
    classes,
    // For sequences the table is the answer; for traces, the figures are.
    h("div.grid", null,
      analysis.takes === "traces" ? [plots, tables, tableCard(run)] : [tableCard(run), plots, tables],
      publishCard(run)),
    h("div.columns", null, lists),
  ];
}
