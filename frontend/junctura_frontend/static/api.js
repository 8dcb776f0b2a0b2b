// The REST API, as the page calls it.

export const BASE = "/api/v1";

export async function call(method, path, body) {
  const isJson = body !== undefined && !(body instanceof Blob);
  const response = await fetch(BASE + path, {
    method,
    headers: { "X-Junctura-Page": "1", ...(isJson && { "Content-Type": "application/json" }) },
    body: isJson ? JSON.stringify(body) : body,
  }).catch(() => {
    throw new Error("Junctura does not answer. Is it still running?");
  });
  if (response.status === 401) location.assign(`/sign-in${location.hash}`);
  if (!response.ok) {
    // A proxy in between answers in its own words.
    const problem = await response.json().catch(() => ({}));
    const message = problem.detail ?? `Junctura does not answer (${response.status}). Try again shortly.`;
    throw Object.assign(new Error(message), { status: response.status });
  }
  return response.status === 204 ? null : response.json();
}

export const get = (path) => call("GET", path);
export const post = (path, body) => call("POST", path, body);

export const isUnfinished = (task) => ["queued", "running"].includes(task.state);

// Follows a run or reading to its end, through a restart of the server too.
// Gives null if `isWanted` turns false first.
export async function follow(path, task, show, isWanted) {
  while (isUnfinished(task)) {
    show(task);
    try {
      task = await get(`${path}/${task.id}?wait_s=0.5`);
    } catch (error) {
      if (error.status < 500) throw error;
      task = { ...task, stage: error.message };
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
    if (!isWanted()) return null;
  }
  return task;
}

let analysesRequest;
export function analyses() {
  analysesRequest ??= get("/analyses").catch((error) => {
    analysesRequest = undefined;
    throw error;
  });
  return analysesRequest;
}

export const offeredColumns = async (datasetId) =>
  (await get(`/datasets/${datasetId}/columns`)).filter(({ hidden }) => !hidden);

export const classColors = async (names) =>
  names.length ? get(`/class-colors?${new URLSearchParams(names.map((name) => ["name", name]))}`) : {};

export async function startRun(request) {
  const run = await post("/runs", request);
  location.hash = `#/runs/${run.id}`;
}
