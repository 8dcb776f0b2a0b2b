// What was deleted: putting it back, or deleting it for good.

import { call, get, post } from "./api.js";
import { counted, empty, fill, guarded, h, table, when } from "./dom.js";

export async function trashView(page, _id, _query, outcome = "") {
  const items = await get("/trash");
  const error = h("p.error", { role: "alert" });

  const restore = (item) =>
    guarded(error, async () => {
      await post(`/trash/${item.id}/restore`);
      location.hash = `#/${item.kind}s/${item.id}`;
    });
  const erase = (path, what) =>
    guarded(error, async () => {
      if (!confirm(`Delete ${what} for good? This cannot be undone.`)) return;
      const { freed_bytes, kept } = await call("DELETE", path);
      const stay = kept.length ? ` Kept ${counted(kept.length, "item")} that other runs draw on.` : "";
      await trashView(page, _id, _query, `Freed ${(freed_bytes / 1e6).toFixed(1)} MB.${stay}`);
    });
  const row = (item) => [
    h("div.wraps", null, item.name),
    item.runs ? `${item.kind}, with ${counted(item.runs, "run")}` : item.kind,
    h("time", null, when(item.trashed_at)),
    h("div.actions", null,
      h("button.link", { onclick: restore(item) }, "Restore"),
      h("button.link.danger", { onclick: erase(`/trash/${item.id}`, `“${item.name}”`) }, "Delete for good")),
  ];

  const emptyAll = erase("/trash", counted(items.length, "item"));
  fill(page,
    h("h1", null, "Trash"),
    h("p.quiet", { role: "status" }, outcome || "Deleted datasets and runs stay here until someone deletes them for good."),
    error,
    items.length
      ? h("div.grid", null, h("section.card.wide", null,
        table(["Name", "What", "Deleted", h("span.unseen", null, "Actions")], items.map(row)),
        h("div.row", null, h("button.danger", { onclick: emptyAll }, "Empty the trash"))))
      : empty("The trash is empty."));
}
