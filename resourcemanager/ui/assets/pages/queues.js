import { get } from "../api.js";
import { badge, card, faint, h, meter, show, table } from "../dom.js";
import { percent, room } from "../format.js";

export default function queues() {
  const region = h("div", { class: "stack" });
  async function update() {
    const { queues: all } = await get("/queues");
    const cluster = all[0].maximum;
    const share = (amount) => Math.max(amount.cores / cluster.cores, amount.memoryBytes / cluster.memoryBytes) || 0;
    const depth = (q) => (q === all[0] ? 0 : q.name.split(".").length);
    show(region, card("", table(all, {
      Queue: (q) => h("div", { style: { paddingLeft: `${20 * depth(q)}px` } },
        h("a", { href: `#/applications?search=${encodeURIComponent(depth(q) ? q.name : "")}` }, q.name.split(".").at(-1)), " ",
        q.state.toUpperCase() === "STOPPED" && badge(q.state)),
      "Share of the cluster": (q) => meter(q.usedShare, { wanted: share(q.pending), mark: q.guaranteeShare }),
      "In use": (q) => [percent(q.usedShare), faint(room(q.used))],
      Guarantee: (q) => [percent(q.guaranteeShare), faint(room(q.guarantee))],
      Maximum: (q) => [percent(q.maximumShare), faint(room(q.maximum))],
      "Waited for": (q) => (share(q.pending) ? h("span", { class: "reason" }, room(q.pending)) : "–"),
      Applications: (q) => [`${q.running} running`, q.waiting > 0 && faint(`${q.waiting} waiting for room`)],
    })), h("div", { class: "legend faint" }, h("span", {}, "in use"), h("span", { class: "wait" }, "waited for"), "  ·  the mark is the guarantee"));
  }
  return { elements: [h("h1", {}, "Queues"), region], update };
}
