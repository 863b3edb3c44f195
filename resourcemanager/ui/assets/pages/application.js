import { call, get, put } from "../api.js";
import { stageGraph, timeline } from "../charts.js";
import { badge, card, faint, h, meter, show, table, tile } from "../dom.js";
import { duration, moment, room, size } from "../format.js";
import { digest } from "../history.js";
import { logViewer } from "../logs.js";
import { ended, queueOf } from "./applications.js";

// A long application shows its latest part.
const most = { stages: 60, tasks: 3000, failures: 20, containers: 100 };

// Skew is the longest task against the median one.
function skew({ median, longest }) {
  if (!median) return "";
  const ratio = longest / median;
  return [h("span", { class: ratio >= 3 && longest > 100 && "reason" }, `${ratio.toFixed(1)}×`), faint(`${duration(median)} to ${duration(longest)}`)];
}

const moved = (...amounts) => (amounts.some(Boolean) ? size(amounts.reduce((sum, n) => sum + (n ?? 0), 0)) : "–");

function work({ stages, tasks, failures, cores }) {
  if (stages.length === 0) return [];
  const shown = stages.slice(-most.stages);
  return [
    card("Stages", h("div", { class: "stack" }, stageGraph(shown), table(shown, {
      Stage: (s) => [`${s.id}  ${s.name}`, s.attempts > 1 && faint(`${s.attempts} attempts`)],
      State: (s) => badge(s.state),
      Tasks: (s) => [meter(s.done / s.total, { tone: s.state === "DONE" ? "good" : "busy" }), faint(`${s.done} of ${s.total}${s.failed ? `, ${s.failed} failed` : ""}`)],
      Time: (s) => s.end && duration(s.end - s.start),
      Skew: skew,
      Read: (s) => moved(s.bytes?.input, s.bytes?.shuffleRead),
      Written: (s) => moved(s.bytes?.output, s.bytes?.shuffleWrite),
      Spilled: (s) => moved(s.bytes?.spill),
    }))),
    tasks.length > 0 && card("Task timeline", timeline(tasks.slice(-most.tasks), cores)),
    failures.length > 0 && card(`Failures (${failures.length})`, table(failures.slice(-most.failures), {
      What: (f) => [f.what, faint([f.node, moment(f.at)].filter(Boolean).join(" · "))],
      Cause: (f) => h("pre", {}, f.error),
    })),
  ];
}

export default function application({ id, signal, act }) {
  const path = `/apps/${encodeURIComponent(id)}`;
  const [region, below] = [h("div", { class: "stack" }), h("div")];
  const logs = logViewer(encodeURIComponent(id), signal);
  let settled = false;

  async function update() {
    if (settled) return;
    const { app } = await get(path);
    const [{ why }, { containers }, log] = await Promise.all([
      get(`${path}/why`), get(`${path}/containers`), call(`${path}/events`).then((answer) => answer.text()),
    ]);
    settled = ended(app) && containers.every((c) => c.state === "COMPLETE");
    show(region,
      h("div", { class: "row" },
        h("h1", {}, app.name || app.id), badge(app.state), h("code", { class: "faint grow" }, app.id),
        app.trackingUI === "ApplicationMaster" && h("a", { href: `/proxy/${app.id}/`, target: "_blank", rel: "noopener" }, "Its own pages"),
        !ended(app) && h("button", { class: "danger", onclick: () => act(`Kill ${app.name}?`, () => put(`${path}/state`, { state: "KILLED" })) }, "Kill")),
      h("div", { class: "tiles" },
        tile("User", app.user, faint(`in queue ${queueOf(app)}`)),
        tile("Time", duration(app.elapsedTime), faint(`submitted ${moment(app.startedTime)}`)),
        ended(app)
          ? tile("Exit code", app.exitCode ?? "–", faint(`ended ${moment(app.finishedTime)}`))
          : tile("Containers", app.runningContainers, faint(`${app.pendingContainers} more wanted`)),
        tile("Core-seconds", app.vcoreSeconds.toLocaleString(), faint(`${Math.round(app.memorySeconds / 1024).toLocaleString()} GiB-seconds`))),
      card("", h("pre", { class: app.state === "FAILED" ? "failure" : app.waitingReason && "reason" }, why.join("\n"))),
      work(digest(log, app.stages)));
    show(below, containers.length > 0 && card("Containers", table(containers.slice(-most.containers).sort((a, b) => a.id.localeCompare(b.id)), {
      Container: (c) => h("code", {}, c.id),
      Role: (c) => c.role,
      Node: (c) => c.node,
      Size: (c) => room(c.size),
      State: (c) => [badge(c.state), c.diagnostics && faint(c.diagnostics.split("\n")[0])],
    })));
    logs.offer(containers);
  }
  return { elements: [region, logs.element, below], update };
}
