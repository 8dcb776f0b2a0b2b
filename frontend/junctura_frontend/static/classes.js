// Merging and renaming a run's classes. The outcome is a new column; the run stays as it is.

import { post } from "./api.js";
import { address } from "./conditions.js";
import { errorBox, fill, guarded, h } from "./dom.js";
import { freeName } from "./selecting.js";

function links(run, columns) {
  const [{ name }] = columns;
  const [first, ...others] = run.datasets.map(({ id }) => id);
  const analyse = (more) => address(`#/analyse/${first}`, { with: others.join(), ...more });
  const values = [...new Set(columns.flatMap(({ choices }) => choices))];
  return h("div", { role: "status" },
    h("p", null, "Kept as the column ", h("b", null, name), ". ", values.length > 1 &&
      h("a", { href: analyse({ analysis: "compare", parameters: JSON.stringify({ column: name }) }) }, "Compare these classes")),
    h("ul", null, values.map((value) => {
      const where = [{ column: name, values: [value] }];
      const holder = run.datasets[columns.findIndex(({ choices }) => choices.includes(value))];
      return h("li", null, `${value}: `,
        h("a", { href: address(`#/traces/${holder.id}`, { where, run: run.id }) }, "Browse"), " · ",
        h("a", { href: analyse({ where }) }, "Analyse…"));
    })));
}

export function classEditor(run) {
  const inputs = run.summary.classes.filter(({ traces }) => traces > 0).map((row) =>
    [String(row.class), h("input", { value: row.class, required: true })]);
  const [name, outcome, errors] = [h("input", { required: true }), h("div"), errorBox()];
  const suggest = async () => (name.value = await freeName(run, "classes"));
  const onsubmit = guarded(errors, async () => {
    const classes = Object.fromEntries(inputs.map(([old, input]) => [old, input.value]));
    fill(outcome, links(run, await post(`/runs/${run.id}/classes`, { name: name.value, classes })));
    await suggest();
  });
  return h("details.remarks", { ontoggle: guarded(errors, () => name.value || suggest()) },
    h("summary", null, "Merge or rename classes"),
    h("form.card", { onsubmit },
      h("p.quiet", null, "Classes that get the same name are merged, in a new column. This run stays as it is."),
      h("div.fields", null, inputs.map(([old, input]) => h("label.field", null, `${old} becomes`, input))),
      h("div.row", null, h("label", null, "New column ", name), h("button.primary", null, "Keep")),
      errors,
      outcome));
}
