// A place in a sorted selection. The server lists a few hundred traces around it at a time.

import { post } from "./api.js";

export async function stepper(readingId, request, trace) {
  let order, current;
  const load = async (around) => (order = await post(`/readings/${readingId}/order`, { ...request, ...around }));
  const listed = (place) => order.traces[place - order.first];
  const place = () => (order.traces.includes(current) ? order.first + order.traces.indexOf(current) : null);

  async function toPlace(wanted) {
    if (listed(wanted) === undefined) await load({ place: Math.max(wanted, 0) });
    current = listed(wanted) ?? listed(order.place) ?? current;
  }
  async function toTrace(number) {
    if (!order?.traces.includes(number)) await load({ trace: number });
    current = number;
  }
  // A trace that is not selected lies just before `order.place`.
  const after = (steps) => (place() ?? order.place - (steps > 0)) + steps;
  async function step(steps) {
    // By trace, since labels may have changed the places.
    if (listed(after(steps)) === undefined) await load({ trace: current });
    current = listed(Math.max(0, Math.min(after(steps), order.total - 1))) ?? current;
  }

  if (trace == null) current = (await load({})).traces[0];
  else await toTrace(trace);
  return { toPlace, toTrace, step, place, trace: () => current, total: () => order.total, notes: order.notes };
}
