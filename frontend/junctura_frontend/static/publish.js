// What a run gives to a paper: its methods paragraph and its downloads.

import { BASE, get } from "./api.js";
import { card, errorBox, fill, h, whenNear } from "./dom.js";

const DOWNLOADS = [
  ["report.html", "Report", "Figures, summary and methods in one file that needs no network."],
  ["table.csv", "Table", "Every row, at full precision."],
  ["bundle.zip", "Bundle", ["The run with its data. ", h("code", null, "junctura repeat"), " runs it again."]],
];

function copy(element, button) {
  getSelection().selectAllChildren(element);
  // The newer clipboard interface is missing where a lab's server has no TLS.
  if (document.execCommand("copy")) button.textContent = "Copied";
}

export function publishCard(run) {
  const methods = h("div.methods");
  const download = ([path, title, about]) => h("li", null,
    h("a", { href: `${BASE}/runs/${run.id}/${path}`, download: "" }, title), about && h("small", null, about));
  const element = card("Publish", h("div.publish", null,
    h("div", null, methods, h("button", { onclick: ({ target }) => copy(methods, target) }, "Copy the methods")),
    h("ul.downloads", null, [...DOWNLOADS, ...run.files.map((name) => [`files/${name}`, name])].map(download))));
  whenNear(element, () => get(`/runs/${run.id}/methods`).then(
    ({ paragraphs, papers }) => fill(methods,
      paragraphs.map((text) => h("p", null, text)),
      papers.map((paper, i) => h("p.quiet", null, `[${i + 1}] ${paper}`))),
    (error) => fill(methods, errorBox(error.message))));
  return Object.assign(element, { id: "publish", tabIndex: -1 });
}
