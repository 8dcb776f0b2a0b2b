// What people say of a dataset: as a line of text, and as a form.

import { call } from "./api.js";
import { counted, errorBox, guarded, h } from "./dom.js";

const FIELDS = [
  ["molecule", "Molecule", { maxlength: 200 }],
  ["solvent", "Solvent", { maxlength: 200 }],
  ["bias_v", "Bias (V)", { type: "number", step: "any" }],
  ["length_nm", "Molecular length (nm)", { type: "number", step: "any", min: 0 }],
  ["date", "Measured on", { type: "date" }],
  ["tags", "Tags, between commas", {}],
];

export function sizeOf({ rows, files, kind }) {
  return rows == null ? counted(files, "file") : counted(rows, kind.slice(0, -1));
}

export function detailsLine({ molecule, solvent, bias_v, length_nm, date, tags }) {
  const facts = [
    [molecule, solvent].filter(Boolean).join(" in "),
    bias_v != null && `${bias_v} V`,
    length_nm && `${length_nm} nm`,
    date && `measured ${date}`,
  ].filter(Boolean).join(" · ");
  return (facts || tags.length > 0) && h("p.details", null,
    facts && h("span", null, facts),
    tags.map((tag) => h("a.tag", { href: `#/?${new URLSearchParams({ search: tag })}` }, tag)));
}

// `done` is given the dataset as it then is.
export function detailsForm(dataset, done) {
  const errors = errorBox();
  const field = (label, input) => h("label.field", null, label, input);
  const typed = { ...dataset.details, tags: dataset.details.tags.join(", ") };
  const onsubmit = guarded(errors, async ({ target }) => {
    const entries = [...new FormData(target)].filter(([, value]) => value.trim());
    const { name, tags = "", ...details } = Object.fromEntries(entries);
    details.tags = [...new Set(tags.split(",").map((tag) => tag.trim()).filter(Boolean))];
    done(await call("PATCH", `/datasets/${dataset.id}`, { name, details }));
  });
  return h("form.card", { onsubmit, id: "details" },
    h("div.fields", null,
      field("Name", h("input", { name: "name", value: dataset.name, required: "", maxlength: 200 })),
      FIELDS.map(([name, label, rules]) => field(label, h("input", { name, value: typed[name], ...rules }))),
      h("label.field.wide", null, "Notes", h("textarea", { name: "notes", rows: 3, maxlength: 10_000 }, typed.notes))),
    errors,
    h("div.row", null,
      h("button.primary", null, "Save"),
      h("button", { type: "button", onclick: () => done(dataset) }, "Cancel"),
      h("small", null, "These describe the measurement. How its files are read is set under Files.")));
}
