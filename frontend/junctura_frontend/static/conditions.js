// Choosing rows by their columns.

import { fill, h, options, when } from "./dom.js";

const BUILT_IN = {
  traces: [
    { name: "quality", choices: ["ok"] },
    { name: "direction", choices: ["breaking", "making"] },
    { name: "trace", numeric: true },
    { name: "samples", numeric: true },
    { name: "file" },
  ],
  sequences: [{ name: "row", numeric: true }, { name: "name" }, { name: "file" }],
};

export const labelOf = (column) =>
  column.run ? `${column.name} (${column.origin}, ${when(column.created_at)})` : column.name;

// The controls for one column's values, and how to read them.
function valueControls(column, condition) {
  if (condition.values?.length > 1) {
    return [[condition.values.join(", ")], () => ({ values: condition.values })];
  }
  const [value] = condition.values ?? [];
  if (column.numeric && !column.choices?.length) {
    const ends = ["minimum", "maximum"].map((end) =>
      h("input", { type: "number", step: "any", "aria-label": end, value: condition[end] ?? value }));
    const [minimum, maximum] = ends.map((end) => () => (end.value ? end.valueAsNumber : null));
    return [["from", ends[0], "to", ends[1]], () => ({ minimum: minimum(), maximum: maximum() })];
  }
  const input = column.choices?.length
    ? h("select", { "aria-label": "Value" }, options(column.choices.map((c) => [c, c])))
    : h("input", { "aria-label": "Value" });
  if (value !== undefined) input.value = value;
  return [["is", input], () => ({ values: [input.value] })];
}

export function conditionEditor(kind, datasetColumns, initial) {
  const columns = [...datasetColumns, ...BUILT_IN[kind]];
  const list = h("div");
  const readers = new Map();

  function add(condition) {
    const isNamed = (c) => c.name === condition.column && (c.run ?? null) === (condition.run ?? null);
    if (condition.column && !columns.some(isNamed)) {
      columns.push({ name: condition.column, run: condition.run, numeric: !condition.values });
    }
    const picker = h("select", { "aria-label": "Column" }, options(columns.map((c, i) => [i, labelOf(c)])));
    picker.value = Math.max(0, columns.findIndex(isNamed));
    const values = h("span.row.inner");
    const remove = () => readers.delete(row) && row.remove();
    const row = h("div.row", null,
      "Only where", picker, values, h("button.link", { type: "button", onclick: remove }, "Remove"));
    function show(start) {
      const column = columns[picker.value];
      const isRange = start.minimum != null || start.maximum != null;
      const [controls, read] = valueControls(isRange ? { numeric: true } : column, start);
      fill(values, controls);
      readers.set(row, () => ({ column: column.name, run: column.run, ...read() }));
    }
    picker.addEventListener("change", () => show({}));
    show(condition);
    list.append(row);
  }

  initial.forEach(add);
  return {
    element: h("div", null,
      list,
      h("button.link", { type: "button", onclick: () => add({}) }, `Select some of the ${kind}…`)),
    values: () => [...readers.values()].map((read) => read()),
  };
}
