// Finding an analysis by what it declares, and starting runs. The page knows no analysis by name.

import { get, post } from "./api.js";

/** @type {Promise<Analysis[]> | undefined} */
let catalog;

export function listAnalyses() {
  catalog ??= get("/analyses").catch((error) => {
    catalog = undefined;
    throw error;
  });
  return catalog;
}

/** @param {{analysis: string}} run @param {Analysis[]} analyses */
export function analysisOf(run, analyses) {
  const analysis = analyses.find(({ name }) => name === run.analysis);
  if (!analysis) throw new Error(`This server has no analysis “${run.analysis}”.`);
  return analysis;
}

/** The analysis that fills `role`, with its button's label and its preset parameters. @param {Role} role */
export async function shortcutFor(role) {
  const analysis = (await listAnalyses()).find(({ shortcut }) => shortcut?.role === role);
  if (!analysis?.shortcut) throw new Error(`No analysis of this server fills the role “${role}”.`);
  return { ...analysis.shortcut, analysis: analysis.name };
}

/** @param {Role} role @param {RunRequest} request @returns {Promise<RunRequest>} */
export async function requestFor(role, request) {
  const { analysis, parameters } = await shortcutFor(role);
  return { ...request, analysis, parameters: { ...request.parameters, ...parameters } };
}

/** Starts a run and opens its page. @param {RunRequest} request */
export async function startRun(request) {
  const run = await post("/runs", request);
  location.hash = `#/runs/${run.id}`;
}

/** @param {Role} role @param {RunRequest} request */
export const startShortcut = async (role, request) => startRun(await requestFor(role, request));

/** @param {Run} run */
export const datasetIds = (run) => run.datasets.map(({ id }) => id);

/** For a run that goes on from this one's figures or classes, and so needs the same traces. @param {Run} run */
export const sameInputs = (run) => ({
  datasets: datasetIds(run),
  readings: run.datasets.map(({ reading }) => reading),
});

/** Repeats a run on the datasets as they are now. @param {Run} run */
export const rerun = (run) =>
  startRun({ analysis: run.analysis, parameters: run.parameters, where: run.where, datasets: datasetIds(run) });

/** @param {Run} run @returns {Summary} */
export const summaryOf = (run) => ({ headline: "", notes: [], ...run.summary });
