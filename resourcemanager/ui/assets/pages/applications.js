import { call } from "../api.js";
import { badge, card, faint, h, meter, pageSize, pager, show, table } from "../dom.js";
import { MiB, duration, moment, room } from "../format.js";

export const ended = (app) => app.finishedTime > 0;

// The API gives YARN's path; every other page, and the command line, the name alone.
export const queueOf = (app) => app.queue.replace(/^root\./, "");

function cause(app) {
  if (app.state === "FAILED") return h("small", { class: "failure" }, app.diagnostics.split("\n")[0].slice(0, 200));
  const awaitsMaster = app.state === "ACCEPTED" && app.unmanagedApplication;
  const reason = app.waitingReason ?? (awaitsMaster && "its master, which runs outside the cluster, has yet to register");
  return reason && h("small", { class: "reason" }, reason);
}

export const applicationTable = (apps, whenEmpty) => table(apps, {
  Application: (a) => [h("a", { href: `#/applications/${a.id}` }, a.name || a.id), faint(a.id)],
  State: (a) => [badge(a.state), cause(a)],
  User: (a) => a.user,
  Queue: queueOf,
  Progress: (a) => a.state === "RUNNING" && [meter(a.progress / 100, { tone: "busy" }), faint(room({ cores: a.allocatedVCores, memoryBytes: a.allocatedMB * MiB }))],
  Submitted: (a) => h("time", {}, moment(a.startedTime)),
  Time: (a) => h("time", {}, duration(a.elapsedTime)),
}, whenEmpty);

export default function applications({ refresh, query }) {
  let offset = Number(query.get("offset")) || 0;
  const go = (to) => {
    offset = to;
    refresh();
  };
  const search = h("input", { type: "search", "aria-label": "Search", placeholder: "Search name, id, user, queue or tag", value: query.get("search") ?? "", oninput: () => go(0) });
  const states = h("select", { "aria-label": "State", onchange: () => go(0) },
    h("option", { value: "" }, "Any state"), ["Accepted", "Running", "Finished", "Failed", "Killed"].map((state) => h("option", {}, state)));
  states.value = query.get("states") ?? "";
  const region = h("div", { class: "stack" });
  async function update() {
    const filter = new URLSearchParams({ search: search.value, states: states.value, offset });
    history.replaceState(null, "", `#/applications?${filter}`);
    const answer = await call(`/apps?${filter}&limit=${pageSize}`);
    const { apps } = await answer.json();
    const nothing = search.value || states.value ? "No application matches." : "No applications yet. Start one with bobbin submit or bobbin run.";
    show(region, card("", applicationTable(apps.app ?? [], nothing)), pager(Number(answer.headers.get("X-Total-Count")), offset, go));
  }
  return { elements: [h("div", { class: "row" }, h("h1", { class: "grow" }, "Applications"), search, states), region], update };
}
