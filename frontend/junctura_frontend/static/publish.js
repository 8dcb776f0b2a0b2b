// What a run gives to a paper: its methods paragraph and its downloads.

import { BASE, get } from "./api.js";
import { h } from "./dom.js";

const DOWNLOADS = [
  ["report.html", "Report", "Figures, summary and methods in one file that needs no network."],
  ["table.csv", "Table", "Every row, at full precision."],
  ["bundle.zip", "Bundle", ["The run with its data. ", h("code", null, "junctura repeat"), " runs it again."]],
];

const ABOUT = { "result.json": "The summary and all parameters, for a script." };

function copy(element, button) {
  getSelection().selectAllChildren(element);
  // The newer clipboard interface is missing where a lab's server has no TLS.
  if (document.execCommand("copy")) button.textContent = "Copied";
}

export async function publishTab(run) {
  const { paragraphs, papers } = await get(`/runs/${run.id}/methods`);
  const methods = h("div.methods", null,
    paragraphs.map((text) => h("p", null, text)),
    papers.map((paper, i) => h("p.quiet", null, `[${i + 1}] ${paper}`)));
  const download = ([path, title, about]) => h("li", null,
    h("a", { href: `${BASE}/runs/${run.id}/${path}`, download: "" }, title), about && h("small", null, about));
  return h("div.publish", null,
    h("section.card", null,
      h("h2", null, "Methods"),
      methods,
      h("div.row", null, h("button.primary", { onclick: ({ target }) => copy(methods, target) }, "Copy the methods"))),
    h("section.card", null,
      h("h2", null, "Downloads"),
      h("ul.downloads", null, [...DOWNLOADS, ...run.files.map((name) => [`files/${name}`, name, ABOUT[name]])].map(download)),
      h("p", null, h("small", null, "Each figure has its own buttons for SVG, PNG and CSV."))));
}
