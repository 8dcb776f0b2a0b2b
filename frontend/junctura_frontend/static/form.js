// Form fields from the server's description of parameters. The server parses what is typed.

import { h, options, withCode } from "./dom.js";

const UNSET = { model: "built in", column: "none" };

let fieldCount = 0;

function asTyped(value) {
  if (value == null) return "";
  if (Array.isArray(value)) return value.join(", ");
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

function control(field, offers) {
  const choose = (entries) => h("select", null, options(entries));
  switch (field.control) {
    case "choice":
      return choose([
        ["", field.default_text || "automatic"],
        ...field.choices.filter((c) => c !== field.default_text).map((c) => [c, c]),
      ]);
    case "switch": {
      const words = { true: "yes", false: "no" };
      const others = Object.entries(words).filter(([value]) => value !== field.default_text);
      return choose([["", words[field.default_text] ?? "automatic"], ...others]);
    }
    case "model":
    case "column":
      return choose([["", field.required ? "Choose…" : field.default_text || UNSET[field.control]], ...offers[field.control]]);
    case "long-text":
      return h("textarea", { rows: 2, spellcheck: "false" });
    default:
      return h("input", { placeholder: field.default_text });
  }
}

// An empty field stands for its default. `offers` has [value, label] lists for a model or a column.
export function fieldSet(fields, initial = {}, offers = {}) {
  const parts = fields.map((field) => {
    const input = control(field, offers);
    Object.assign(input, { id: `field-${++fieldCount}`, name: field.name, required: field.required });
    input.setAttribute("aria-describedby", `${input.id}-help`);
    const element = h("div.field", null,
      h("label", { for: input.id }, field.title),
      input,
      h("small", { id: `${input.id}-help` }, withCode(field.description), " ", h("code.key", null, field.name)));
    return { field, input, element };
  });
  const grid = (advanced) =>
    h("div.fields", null, parts.filter((p) => p.field.advanced === advanced).map((p) => p.element));
  const more = h("details", null, h("summary", null, "More settings"), grid(true));

  function set(values) {
    for (const { field, input } of parts) {
      const typed = asTyped(values[field.name]);
      const value = (input.value = typed === field.default_text ? "" : typed);
      if (input.selectedIndex === -1) {
        // A column or model that is no longer on offer must not quietly become the default.
        if (field.control in UNSET) input.append(...options([[value, value]]));
        input.value = field.control in UNSET ? value : "";
      }
      if (field.advanced && input.value) more.open = true;
    }
  }
  set(initial);
  return {
    element: h("div", null, grid(false), fields.some((field) => field.advanced) && more),
    set,
    values: () => Object.fromEntries(
      parts.map((p) => [p.field.name, p.input.value.trim()]).filter(([, value]) => value)),
    markNeeded(names) {
      for (const { field, element } of parts) {
        const needed = element.classList.toggle("needed", names.includes(field.name));
        if (needed && field.advanced) more.open = true;
      }
    },
  };
}
