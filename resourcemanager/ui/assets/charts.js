import { svg, toneOf } from "./dom.js";
import { duration } from "./format.js";

// useChart draws one resource over time: what was used, what more was wanted, and the total.
export function useChart(samples, resource, label) {
  const [width, height, left, bottom] = [600, 170, 62, 20];
  const end = samples.at(-1).time;
  const begin = Math.min(samples[0].time, end - 60e3);
  const top = Math.max(1, ...samples.map((s) => s.total[resource]), ...samples.map((s) => s.used[resource])) * 1.2;
  const x = (time) => left + (width - left) * (time - begin) / (end - begin);
  const y = (amount) => (height - bottom) * (1 - Math.min(amount, top) / top);
  const line = (amount) => samples.map((s) => `${x(s.time).toFixed(1)},${y(amount(s)).toFixed(1)}`).join(" ");
  const area = (amount, tone) => svg("polygon", { class: `area ${tone}`, points: `${x(samples[0].time)},${y(0)} ${line(amount)} ${width},${y(0)}` });
  const clock = (time) => new Date(time).toLocaleTimeString();
  return svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${label(samples.at(-1).used[resource])} in use` },
    [0, 0.5, 1].map((part) => part * top / 1.2).map((amount) => [
      svg("line", { class: "grid", x1: left, x2: width, y1: y(amount), y2: y(amount) }),
      svg("text", { x: left - 8, y: y(amount) + 4, "text-anchor": "end" }, label(amount)),
    ]),
    svg("polygon", { class: "area wait", points: `${line((s) => s.used[resource] + s.pending[resource])} ${line((s) => s.used[resource]).split(" ").reverse().join(" ")}` }),
    area((s) => s.used[resource], ""),
    svg("polyline", { class: "limit", points: line((s) => s.total[resource]) }),
    svg("polyline", { class: "trace", points: line((s) => s.used[resource]) }),
    svg("text", { x: left, y: height - 3 }, clock(begin)),
    svg("text", { x: width, y: height - 3, "text-anchor": "end" }, clock(end)));
}

const clip = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

// stageGraph puts each stage one column to the right of its furthest parent.
export function stageGraph(stages) {
  const [boxWidth, boxHeight, gap] = [176, 48, 44];
  const places = new Map();
  const filled = [];
  for (const stage of stages) {
    const column = Math.max(-1, ...stage.parents.map((id) => places.get(id)?.column ?? -1)) + 1;
    const row = filled[column] ?? 0;
    filled[column] = row + 1;
    places.set(stage.id, { column, x: 1 + column * (boxWidth + gap), y: 1 + row * (boxHeight + 14) });
  }
  const edge = (from, to) => {
    const [x1, y1, y2] = [from.x + boxWidth, from.y + boxHeight / 2, to.y + boxHeight / 2];
    return svg("path", { class: "edge", d: `M${x1} ${y1}C${x1 + gap / 2} ${y1} ${to.x - gap / 2} ${y2} ${to.x} ${y2}` });
  };
  return svg("svg", { width: filled.length * (boxWidth + gap) - gap + 2, height: Math.max(...filled) * (boxHeight + 14) - 12, role: "img", "aria-label": "The stages, each after those that it reads" },
    stages.map((stage) => stage.parents.filter((id) => places.has(id)).map((id) => edge(places.get(id), places.get(stage.id)))),
    stages.map((stage) => {
      const { x, y } = places.get(stage.id);
      return svg("g", { class: toneOf(stage.state) },
        svg("rect", { class: "box", x, y, width: boxWidth, height: boxHeight, rx: 7 }),
        svg("text", { class: "name", x: x + 12, y: y + 20 }, clip(`${stage.id}  ${stage.name}`, 21)),
        svg("text", { x: x + 12, y: y + 37 }, `${stage.done.toLocaleString()} of ${stage.total.toLocaleString()} tasks`));
    }));
}

// settle puts one executor's tasks in lanes. An end is when the driver heard of it, which may be
// after the next task began, so each task is moved back until it clears the one that followed it.
function settle(tasks, lanes) {
  const starts = Array(lanes).fill(Infinity);
  for (const task of tasks.toReversed()) {
    task.lane = starts.indexOf(Math.max(...starts));
    const late = Math.max(0, task.end - starts[task.lane]);
    task.end -= late;
    starts[task.lane] = task.start -= late;
  }
}

// timeline gives each executor a lane for each of its cores.
export function timeline(tasks, cores) {
  const [width, left, laneHeight] = [1200, 130, 16];
  const byExecutor = Map.groupBy(tasks, (task) => task.executor);
  const lanesOf = (executor) => cores.get(executor) ?? Math.max(1, ...cores.values());
  byExecutor.forEach((own, executor) => settle(own, lanesOf(executor)));
  const begin = Math.min(...tasks.map((task) => task.start));
  const span = Math.max(1, Math.max(...tasks.map((task) => task.end)) - begin);
  const x = (time) => left + (width - left - 2) * (time - begin) / span;
  const marks = [];
  let top = 0;
  for (const [executor, own] of byExecutor) {
    for (const task of own) {
      marks.push(svg("rect", {
        class: `task ${task.outcome === "SUCCEEDED" ? `shade${task.stage % 4}` : "bad"}`, rx: 2,
        x: x(task.start).toFixed(1), y: top + task.lane * laneHeight, width: Math.max(1, x(task.end) - x(task.start) - 1).toFixed(1), height: laneHeight - 3,
      }, svg("title", {}, `Stage ${task.stage}, task ${task.partition}: ${duration(task.end - task.start)}, ${task.outcome.toLowerCase()}`)));
    }
    marks.push(svg("text", { x: 0, y: top + 11 }, `${clip(own[0].node, 12)} · ${executor.slice(-6)}`));
    top += lanesOf(executor) * laneHeight + 8;
  }
  return svg("svg", { viewBox: `0 0 ${width} ${top + 14}`, role: "img", "aria-label": "When each executor ran its tasks" },
    [0, 0.25, 0.5, 0.75, 1].map((part) => [
      svg("line", { class: "grid", x1: x(begin + part * span), x2: x(begin + part * span), y1: 0, y2: top }),
      svg("text", { x: x(begin + part * span), y: top + 12, "text-anchor": part === 1 ? "end" : "middle" }, duration(part * span)),
    ]), marks);
}
