// API tokens, and the REST reference drawn from the server's OpenAPI description.

import { BASE, call, get, post } from "./api.js";
import { errorBox, fill, guarded, h, table, when, withCode } from "./dom.js";

async function tokensCard() {
  const [list, secret, errors] = [h("div"), h("div", { role: "status" }), errorBox()];
  const name = h("input", { required: "", placeholder: "What it is for", "aria-label": "Token name" });
  const revoke = (token) => guarded(errors, async () => {
    await call("DELETE", `/tokens/${token.id}`);
    await refresh();
  });
  async function refresh() {
    const rows = (await get("/tokens")).map((token) =>
      [token.name, when(token.created_at), h("button.link", { onclick: revoke(token) }, "Revoke")]);
    fill(list, rows.length > 0 && table(["Token", "Made", ""], rows));
  }
  const create = guarded(errors, async () => {
    const token = await post("/tokens", { name: name.value });
    fill(secret, h("p", null, "Copy it now; it is not shown again."), h("pre", null, token.secret));
    await refresh();
  });
  await refresh();
  return h("section.card.wide", null,
    h("h3", null, "Tokens"),
    h("p.quiet", null, "Programs send one as ", h("code", null, "Authorization: Bearer TOKEN"), "."),
    list,
    h("form.row", { onsubmit: create }, name, h("button", null, "Make a token")),
    secret,
    errors);
}

function inputsOf(operation, schemas) {
  const reference = operation.requestBody?.content["application/json"]?.schema.$ref;
  const body = Object.keys(schemas[reference?.split("/").pop()]?.properties ?? {});
  const query = (operation.parameters ?? []).filter((p) => p.in === "query").map((p) => `?${p.name}`);
  return [...query, ...(body.length ? [`{${body.join(", ")}}`] : [])].join(" ");
}

export async function referenceView(page) {
  const description = await get("/openapi.json");
  const rows = Object.entries(description.paths).flatMap(([path, operations]) =>
    Object.entries(operations).map(([method, operation]) => [
      h("code", null, `${method.toUpperCase()} ${path.replace(BASE, "")}`),
      h("code", null, inputsOf(operation, description.components.schemas)),
      withCode(operation.description),
    ]));
  fill(page,
    h("h1", null, "REST API"),
    h("div.grid", null,
      await tokensCard(),
      h("section.card.wide", null,
        h("h3", null, `Requests under ${BASE}`),
        h("p", null, h("a", { href: `${BASE}/openapi.json` }, "openapi.json"), " describes every field."),
        table(["Request", "Takes", "Does"], rows))));
}
