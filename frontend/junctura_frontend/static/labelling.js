// Labelling with one key. Labels are sent in order, and again until the server has them.

import { call, classColors, get } from "./api.js";
import { counted, errorBox, fill, h, swatch } from "./dom.js";

const USUAL = ["molecular", "tunnelling", "unclear"];
// In between, the page counts its own labels.
const RECOUNT_MS = 20_000;

// Outlives the view, so that leaving it loses nothing.
const outbox = { sent: Promise.resolve(), waiting: 0, stuck: false };
addEventListener("beforeunload", (event) => outbox.waiting && event.preventDefault());

function send(method, path, body, onstuck) {
  outbox.waiting++;
  const answer = outbox.sent.then(async () => {
    for (;;) {
      try {
        return await call(method, path, body);
      } catch (error) {
        if (error.status < 500) throw error;
        outbox.stuck = true;
        onstuck();
        await new Promise((resolve) => setTimeout(resolve, 1000));
      }
    }
  }).finally(() => Object.assign(outbox, { waiting: outbox.waiting - 1, stuck: false }));
  outbox.sent = answer.catch(() => {});
  return answer;
}

export const allSaved = () => outbox.sent;

const newId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("");

// What the keys 1 to 9 stand for. Each person's own choice is kept in their browser.
function keyNames(memory, used) {
  const kept = JSON.parse(localStorage.getItem(memory)) ?? (used.every((name) => USUAL.includes(name)) ? USUAL : []);
  return [...kept, ...used.filter((name) => !kept.includes(name))].slice(0, 9);
}

// `press(key)` is called for a click, just as for that key.
export async function labeller(datasetId, readingId, column, press) {
  const [path, memory] = [`/readings/${readingId}/labels`, `keys ${datasetId} ${column}`];
  let counts, colors, shown, countedAt;
  async function tally() {
    countedAt = Date.now();
    counts = await get(`${path}?${new URLSearchParams({ column })}`);
    colors = await classColors(Object.keys(counts));
  }
  await tally();
  const names = keyNames(memory, Object.keys(counts));
  const [list, status, errors] = [h("div.keys"), h("p.quiet", { role: "status" }), errorBox()];
  const overruled = h("p.overruled", { role: "status" });
  const [given, unsent] = [[], new Map()];

  const shownValue = () => (unsent.get(shown?.trace) ?? shown?.label)?.value;
  function refresh() {
    const value = shownValue();
    names.forEach((name, i) => {
      const [key, , count] = list.children[i].children;
      key.setAttribute("aria-pressed", name === value);
      fill(count, Object.hasOwn(counts, name) && [Object.hasOwn(colors, name) && swatch(colors[name]), counts[name].toLocaleString()]);
    });
    const by = !unsent.has(shown?.trace) && shown?.label.by;
    fill(status, outbox.stuck
      ? `${counted(outbox.waiting, "label")} not saved yet; trying again. Keep this page open.`
      : value ? `This trace: ${value}${by ? `, by ${by}` : ""}.` : "This trace has no label.");
  }
  function drawKeys() {
    const rename = (i) => ({ target }) => {
      names[i] = target.value.trim() || names[i];
      localStorage.setItem(memory, JSON.stringify(names));
      drawKeys();
    };
    fill(list, [...names, ""].slice(0, 9).map((name, i) => h("div", null,
      h("button", { disabled: !name, "aria-label": `${i + 1}: ${name}`, onclick: () => press(`${i + 1}`) }, i + 1),
      h("input", { value: name, placeholder: "another label", "aria-label": `Label of key ${i + 1}`, onchange: rename(i) }),
      h("span.quiet"))));
    refresh();
  }
  // `entry` stands in for the trace's label until the server has answered.
  function save(trace, entry, ...request) {
    unsent.set(trace, entry);
    return send(...request, refresh).then(
      (answer) => {
        if (shown.trace === trace && "value" in entry) shown.label = entry;
        const { by, value } = answer?.overruled ?? {};
        fill(overruled, by && `${by} had labelled trace ${trace} as ${value}. Yours stands, unless you undo it.`);
      },
      (error) => {
        errors.append(`Trace ${trace} was not saved. ${error.message}\n`);
        countedAt = 0;
      },
    ).finally(() => {
      if (unsent.get(trace) === entry) unsent.delete(trace);
      refresh();
      if (!outbox.waiting && list.isConnected && Date.now() - countedAt > RECOUNT_MS) tally().then(refresh, () => {});
    });
  }

  drawKeys();
  return {
    element: [list, status, overruled, errors],
    show(trace) {
      shown = trace;
      refresh();
    },
    // False if the key stands for nothing. The key 0 takes a label away.
    give(key, trace) {
      const [id, value] = [newId(), key === "0" ? null : names[key - 1]];
      if (value === undefined || value === "") return false;
      given.push({ id, trace });
      for (const [name, change] of [[shownValue(), -1], [value, 1]]) {
        if (Object.hasOwn(counts, name ?? "")) counts[name] += change;
        else if (name) countedAt = 0;
      }
      save(trace, { value }, "POST", path, { id, column, trace, value });
      return true;
    },
    // Gives the trace whose label was taken back, if any.
    async undo() {
      const last = given.pop();
      countedAt = 0;
      if (last) await save(last.trace, {}, "DELETE", `${path}/${last.id}`, undefined);
      return last?.trace;
    },
  };
}
