// The classes of a dataset's runs, each with the runs that went on from it.

import { counted, h } from "./dom.js";

// The class that a run took, if it took exactly one.
function parentOf(run, runs) {
  const taken = run.where.findLast((condition) => condition.column === "class" && condition.run);
  const isKnown = taken?.values?.length === 1 && runs.some(({ id }) => id === taken.run);
  return isKnown ? `${taken.run} ${taken.values[0]}` : null;
}

export function classTree(allRuns) {
  const runs = allRuns.filter((run) => run.summary).toReversed();
  const under = (parent) => runs.filter((run) => parentOf(run, runs) === parent);
  const list = (items) => items.length > 0 && h("ul.tree", null, items);

  const runItem = (run) => h("li", null,
    h("a", { href: `#/runs/${run.id}` }, run.analysis), " ",
    h("small", null, run.summary.headline),
    list((run.summary.classes ?? []).map((each) => h("li", null,
      h("b", null, `Class ${each.class}`),
      ` ${each.share_percent}% · ${counted(each.traces, "trace")}`,
      list(under(`${run.id} ${each.class}`).map(runItem))))));

  const roots = under(null).filter((run) => run.summary.classes);
  return roots.length > 0 &&
    h("section.card.wide", { id: "classes" }, h("h3", null, "Classes"), list(roots.map(runItem)));
}
