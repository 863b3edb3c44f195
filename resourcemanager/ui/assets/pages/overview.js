import { get } from "../api.js";
import { useChart } from "../charts.js";
import { badge, card, faint, h, meter, show, table, tile } from "../dom.js";
import { MiB, size } from "../format.js";
import { applicationTable } from "./applications.js";

const mostListed = 8;
const legend = () => h("div", { class: "legend faint" }, h("span", {}, "in use"), h("span", { class: "wait" }, "waited for"));

export default function overview() {
  const region = h("div", { class: "stack" });
  async function update() {
    const [{ clusterMetrics: m }, { samples }, { apps }, { managers }] = await Promise.all([
      get("/metrics"), get("/history"), get(`/apps?states=accepted,running&limit=${mostListed}`),
      get("/managers"),
    ]);
    const troubled = m.totalNodes - m.activeNodes;
    const unlisted = m.appsRunning + m.appsPending - mostListed;
    show(region,
      h("div", { class: "tiles" },
        tile("Running applications", m.appsRunning, faint(`${m.appsPending} waiting to start`)),
        tile("Cores", `${m.allocatedVirtualCores} / ${m.totalVirtualCores}`, meter(m.allocatedVirtualCores / m.totalVirtualCores)),
        tile("Memory", `${size(m.allocatedMB * MiB)} / ${size(m.totalMB * MiB)}`, meter(m.allocatedMB / m.totalMB)),
        tile("Nodes", m.activeNodes, troubled ? h("a", { href: "#/nodes" }, `${troubled} more not in service`) : faint("all in service"))),
      h("div", { class: "columns" },
        card("Cores", useChart(samples, "vCores", (n) => `${+n.toFixed(1)}`), legend()),
        card("Memory", useChart(samples, "memory", (n) => size(n * MiB)), legend())),
      card("Active applications", applicationTable(apps.app ?? [], "Nothing is running. Start something with bobbin submit or bobbin run."),
        unlisted > 0 && h("a", { href: "#/applications" }, `${unlisted.toLocaleString()} more`)),
      card("Resource managers", table(managers, {
        Name: (r) => r.name,
        Role: (r) => [badge(r.reachable ? r.role : "unreachable"), r.problem && faint(r.problem)],
        Address: (r) => h("code", {}, r.rpc),
        "Log index": (r) => r.reachable && r.appliedIndex,
      })));
  }
  return { elements: [h("h1", {}, "Overview"), region], update };
}
