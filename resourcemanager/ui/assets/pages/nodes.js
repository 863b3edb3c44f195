import { get, put } from "../api.js";
import { badge, card, faint, h, meter, pageSize, pager, show, table } from "../dom.js";
import { MiB, size } from "../format.js";

export default function nodes({ refresh, act }) {
  let offset = 0;
  const go = (to) => {
    offset = to;
    refresh();
  };
  const search = h("input", { type: "search", "aria-label": "Search", placeholder: "Search name, host, rack or state", oninput: () => go(0) });
  const region = h("div", { class: "stack" });

  function control(node) {
    const set = (state) => () => put(`/nodes/${encodeURIComponent(node.id)}/state`, { state });
    return node.state.startsWith("DECOMMISSION")
      ? h("button", { onclick: () => act(`Give ${node.id} work again?`, set("RUNNING")) }, "Resume")
      : node.state !== "LOST" && h("button", { onclick: () => act(`Drain ${node.id}? Its containers run to their end, and it gets no more.`, set("DECOMMISSIONING")) }, "Drain");
  }

  async function update() {
    const all = (await get("/nodes")).nodes.node ?? [];
    const words = (n) => [n.id, n.nodeHostName, n.rack, n.bobbinState, n.version, n.nodeLabels].join(" ").toLowerCase();
    const found = all.filter((n) => words(n).includes(search.value.toLowerCase()));
    show(region, card("", table(found.slice(offset, offset + pageSize), {
      Node: (n) => [n.id, faint([n.nodeHostName, n.rack, ...n.nodeLabels ?? []].filter(Boolean).join(" · "))],
      State: (n) => [badge(n.bobbinState), n.healthReport && h("small", { class: "failure" }, n.healthReport)],
      Cores: (n) => [meter(n.usedVirtualCores / n.totalResource.vCores), faint(`${n.usedVirtualCores} of ${n.totalResource.vCores}`)],
      Memory: (n) => [meter(n.usedMemoryMB / n.totalResource.memory), faint(`${size(n.usedMemoryMB * MiB)} of ${size(n.totalResource.memory * MiB)}`)],
      Containers: (n) => n.numContainers,
      Isolation: (n) => n.isolation,
      Version: (n) => faint(n.version),
      Action: control,
    }, all.length ? "No node matches." : "No node has joined yet. Start one with bobbin nodemanager.")), pager(found.length, offset, go));
  }
  return { elements: [h("div", { class: "row" }, h("h1", { class: "grow" }, "Nodes"), search), region], update };
}
