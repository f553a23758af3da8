// The OpenAPI document, for people.

import { get } from "./api.js";
import { badge, fold, h } from "./dom.js";

export async function referenceView() {
  const { info, paths, components } = await get("/openapi.json");
  const source = (/** @type {unknown} */ value) => () =>
    h("pre", {}, JSON.stringify(value, null, 2));
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => {
      const summary = [
        badge(method.toUpperCase(), ""),
        h("b", "mono", path),
        h("span", "dim clip", operation.summary),
      ];
      return fold(summary, source(operation));
    }),
  );
  const schemas = Object.entries(components.schemas).map(([name, schema]) =>
    fold(name, source(schema)),
  );
  return h(
    "div",
    "scroll",
    h(
      "div",
      "column",
      h("h1", {}, "REST API"),
      h("p", "dim", info.description),
      h("section", "card", operations),
      h("section", "card", h("h2", {}, "Schemas"), schemas),
    ),
  );
}
