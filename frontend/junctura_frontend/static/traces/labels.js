// Labelling with one key. Labels are sent in order, and again until the server has them.

import { classColors, del, get, isTransient, post, sleep } from "../core/api.js";
import { errorBox, fill, h, messageOf, swatch } from "../core/dom.js";
import { counted } from "../core/format.js";

/** @typedef {NonNullable<Trace["label"]>} Label */

const USUAL_LABELS = ["molecular", "tunnelling", "unclear"];
const KEY_COUNT = 9;
const RETRY_MS = 1000;
// In between, the page counts its own labels.
const RECOUNT_MS = 20_000;

// Outlives the view, so that leaving it loses nothing.
const outbox = { last: Promise.resolve(), pending: 0, isRetrying: false };
addEventListener("beforeunload", (event) => outbox.pending > 0 && event.preventDefault());

export const labelsSaved = () => outbox.last;

/** @param {Reading} reading @param {string} column @param {(key: string) => unknown} press Takes a click as its key. */
export async function labelPanel(reading, column, press) {
  const path = /** @type {const} */ (`/readings/${reading.id}/labels`);
  const storageKey = `keys ${reading.dataset} ${column}`;
  async function fetchTally() {
    const counts = await get(path, { column });
    return { counts: new Map(Object.entries(counts)), colors: await classColors(Object.keys(counts)) };
  }
  let talliedAt = Date.now();
  let tally = await fetchTally();
  const names = keyLabels(storageKey, [...tally.counts.keys()]);
  const [list, status, errors] = [h("div.keys"), h("p.quiet", { role: "status" }), errorBox()];
  const conflict = h("p.overruled", { role: "status" });
  /** @type {{id: string, trace: number}[]} */
  const undoStack = [];
  /** By trace: stands in for its label until the server has answered. @type {Map<number, Label>} */
  const unsaved = new Map();
  /** @type {Trace | undefined} */
  let shown;

  const shownLabel = () => (shown && (unsaved.get(shown.trace) ?? shown.label)) ?? {};
  function refresh() {
    const { value, by } = shownLabel();
    for (const [i, name] of names.entries()) {
      const [key, , counter] = list.children[i].children;
      const count = tally.counts.get(name);
      key.setAttribute("aria-pressed", String(name === value));
      const color = Object.hasOwn(tally.colors, name) && swatch(tally.colors[name]);
      fill(counter, count !== undefined && [color, count.toLocaleString()]);
    }
    const text = value ? `This trace: ${value}${by ? `, by ${by}` : ""}.` : "This trace has no label.";
    const warning = `${counted(outbox.pending, "label")} not saved yet; trying again. Keep this page open.`;
    fill(status, outbox.isRetrying ? warning : text);
  }
  function drawKeys() {
    const rows = [...names, ""].slice(0, KEY_COUNT).map((name, i) => {
      const key = String(i + 1);
      const input = h("input", { value: name, placeholder: "another label", "aria-label": `Label of key ${key}` });
      input.addEventListener("change", () => {
        if (input.value.trim()) names[i] = input.value.trim();
        localStorage.setItem(storageKey, JSON.stringify(names));
        drawKeys();
      });
      const button = h("button", { disabled: !name, "aria-label": `${key}: ${name}`, onclick: () => press(key) }, key);
      return h("div", button, input, h("span.quiet"));
    });
    fill(list, rows);
    refresh();
  }
  async function recountIfDue() {
    if (outbox.pending || !list.isConnected || Date.now() - talliedAt <= RECOUNT_MS) return;
    talliedAt = Date.now();
    tally = await fetchTally().catch(() => tally);
    refresh();
  }
  /**
   * @param {number} trace
   * @param {Label} label Empty for an undo.
   * @param {() => Promise<{overruled: Label | null} | null>} send
   */
  async function save(trace, label, send) {
    unsaved.set(trace, label);
    try {
      const { by, value } = (await enqueue(send, refresh))?.overruled ?? {};
      if (shown?.trace === trace && "value" in label) shown.label = label;
      fill(conflict, by && `${by} had labelled trace ${trace} as ${value}. Yours stands, unless you undo it.`);
    } catch (error) {
      errors.append(`Trace ${trace} was not saved. ${messageOf(error)}\n`);
      talliedAt = 0;
    }
    if (unsaved.get(trace) === label) unsaved.delete(trace);
    refresh();
    recountIfDue();
  }
  /** @param {Label["value"]} name @param {number} change */
  function changeCount(name, change) {
    if (!name) return;
    const count = tally.counts.get(name);
    if (count === undefined) talliedAt = 0;
    else tally.counts.set(name, count + change);
  }

  drawKeys();
  return {
    element: [list, status, conflict, errors],
    /** @param {Trace} trace */
    show(trace) {
      shown = trace;
      refresh();
    },
    /** False if the key stands for nothing. The key 0 takes a label away. @param {number} key @param {number} trace */
    assign(key, trace) {
      const value = key === 0 ? null : names[key - 1];
      if (value === undefined || value === "") return false;
      const id = randomId();
      undoStack.push({ id, trace });
      changeCount(shownLabel().value, -1);
      changeCount(value, 1);
      save(trace, { value }, () => post(path, { id, column, trace, value }));
      return true;
    },
    /** Gives the trace whose label was taken back, if any. */
    async undo() {
      const last = undoStack.pop();
      talliedAt = 0;
      if (last) await save(last.trace, {}, () => del(`${path}/${last.id}`));
      return last?.trace;
    },
  };
}

/**
 * Sends after all earlier requests, and retries.
 * @template T @param {() => Promise<T>} send @param {() => void} onretry
 */
function enqueue(send, onretry) {
  async function sendUntilAnswered() {
    for (;;) {
      try {
        return await send();
      } catch (error) {
        if (!isTransient(error)) throw error;
        outbox.isRetrying = true;
        onretry();
        await sleep(RETRY_MS);
      }
    }
  }
  function onsettled() {
    outbox.pending--;
    outbox.isRetrying = false;
  }
  outbox.pending++;
  const answer = outbox.last.then(sendUntilAnswered);
  outbox.last = answer.then(onsettled, onsettled);
  return answer;
}

/** `crypto.randomUUID` is missing where a lab's server has no TLS. */
const randomId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("");

/**
 * What the keys 1 to 9 stand for. Each person's choice is kept in their browser.
 * @param {string} storageKey @param {string[]} used
 */
function keyLabels(storageKey, used) {
  const defaults = used.every((name) => USUAL_LABELS.includes(name)) ? USUAL_LABELS : [];
  /** @type {string[]} */
  const kept = JSON.parse(localStorage.getItem(storageKey) ?? "null") ?? defaults;
  return [...kept, ...used.filter((name) => !kept.includes(name))].slice(0, KEY_COUNT);
}
