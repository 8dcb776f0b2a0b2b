// The REST reference, drawn from the server's OpenAPI description.

import { BASE, get } from "./api.js";
import { card, fill, h, table, withCode } from "./dom.js";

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
    h("p.quiet", null,
      "Programs send ", h("code", null, "Authorization: Bearer TOKEN"), ", with a token from ",
      h("a", { href: "#/account" }, "your account"), ". ",
      h("a", { href: `${BASE}/openapi.json` }, "openapi.json"), " describes every field."),
    h("div.grid", null, card(`Requests under ${BASE}`, table(["Request", "Takes", "Does"], rows))));
}
