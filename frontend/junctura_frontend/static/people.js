// What the views of accounts, members and projects have in common.

import { errorBox, guarded, h, options } from "./dom.js";

let fieldCount = 0;

export function field(label, input, hint) {
  input.id = `people-${++fieldCount}`;
  return h("div.field", null, h("label", { for: input.id }, label), input, hint && h("small", null, hint));
}

export const textInput = (attributes) => h("input", { required: "", maxlength: 200, ...attributes });

export function choice(entries, value, attributes) {
  const select = h("select", attributes, options(entries));
  select.value = value ?? entries[0]?.[0];
  return select;
}

// `action` may give a few words that say it has worked.
export function smallForm(content, label, action) {
  const errors = errorBox();
  const done = h("span.quiet", { role: "status" });
  const onsubmit = guarded(errors, async () => {
    done.textContent = "";
    done.textContent = (await action()) ?? "";
  });
  return h("form", { onsubmit, oninput: () => (done.textContent = "") },
    content, h("div.row", null, h("button.primary", null, label), done), errors);
}

export function secretBox(text, secret) {
  const code = h("code", null, secret);
  const copy = h("button", { type: "button" }, "Copy");
  copy.addEventListener("click", () => {
    getSelection().selectAllChildren(code);
    // The newer clipboard interface is missing where a lab's server has no TLS.
    if (document.execCommand("copy")) copy.textContent = "Copied";
  });
  return h("div.secret", { role: "status" }, h("p", null, text), h("div.row", null, code, copy));
}

export const projectName = (project) =>
  project.role === "own" ? project.name : `${project.name} (${project.owner_name})`;

export const editable = (projects) => projects.filter((project) => project.role !== "view");
