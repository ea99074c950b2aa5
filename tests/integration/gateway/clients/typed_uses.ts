// Compiled beside the generated types. A line after @ts-expect-error must be refused, so no type can be `any`.
import type { components, operations, paths } from "./hookline";

type Schemas = components["schemas"];
type Json<Response extends { content: { "application/json": unknown } }> = Response["content"]["application/json"];

export const event: Schemas["CloudEvent"] = { specversion: "1.0", id: "1", source: "shop", type: "order.placed", data: {} };
// @ts-expect-error: an event needs a type
export const untyped: Schemas["CloudEvent"] = { specversion: "1.0", id: "1", source: "shop" };

export const job: Schemas["Job"] = {
  name: "greet",
  trigger: { type: "event", event_type: "order.placed" },
  actions: [{ name: "call", type: "http_request", url: "https://example.com" }],
};

export const change: Schemas["TenantChange"] = { limits: { max_running: 8 } };

export function firstEvent(accepted: Json<operations["publish_events"]["responses"][202]>): string {
  return accepted.event_ids[0];
}

export function failedActions(batch: Json<operations["get_batch"]["responses"][200]>): string[] {
  // @ts-expect-error: there is no such status
  batch.actions.filter((action) => action.status === "broken");
  return batch.actions.filter((action) => action.status === "error").map((action) => action.name);
}

export function jobsOf(page: Json<paths["/api/v1/batches"]["get"]["responses"][200]>): string[] {
  // @ts-expect-error: the last page has no `next`
  page.next.length;
  return page.items.map((batch) => batch.job);
}

export function faults(problem: Schemas["Problem"]): string[] {
  return problem.errors?.map((fault) => `${fault.path}: ${fault.message}`) ?? [problem.detail];
}
