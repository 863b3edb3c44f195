// digest turns an event log into stages, tasks and failures.
export function digest(log, progress = []) {
  const stages = new Map();
  const tasks = [];
  const failures = [];
  const cores = new Map();
  for (const line of log.split("\n").filter(Boolean)) {
    const { type, time, error, stage, task, executor } = JSON.parse(line);
    const at = Date.parse(time);
    if (type === "stageStarted") {
      const first = { ...stage, parents: stage.parents ?? [], total: stage.tasks, done: 0, failed: 0, start: at, times: [] };
      stages.set(stage.id, { ...(stages.get(stage.id) ?? first), state: "RUNNING", attempts: stage.attempt + 1, end: undefined });
    } else if (type === "stageEnded" && stages.has(stage.id)) {
      const known = stages.get(stage.id);
      Object.assign(known, { state: error ? "FAILED" : "DONE", end: at, bytes: stage.bytes, done: error ? known.done : known.total });
    } else if (type === "executorAdded") {
      cores.set(executor.id, executor.cores);
    } else if (type === "taskEnded") {
      const took = task.runNanos / 1e6;
      tasks.push({ ...task, start: at - took, end: at });
      const known = stages.get(task.stage);
      if (known && task.outcome === "SUCCEEDED") {
        known.times.push(took);
        known.done = Math.min(known.total, known.done + 1);
      } else if (known && task.outcome !== "KILLED") known.failed++;
    }
    if (error && (task && task.outcome !== "KILLED" || executor || type === "stageRolledBack")) {
      const what = task ? `Stage ${task.stage}, task ${task.partition}` : executor ? `Executor ${executor.id}` : `Stage ${stage.id} rolled back`;
      failures.push({ at, what, node: (task ?? executor)?.node, error });
    }
  }
  // A log leaves out some tasks of a large stage; the master's own count does not.
  for (const { label, done } of progress) {
    const known = stages.get(Number(label.match(/^stage (\d+)/)?.[1]));
    if (known?.state === "RUNNING") known.done = done;
  }
  for (const stage of stages.values()) {
    stage.times.sort((a, b) => a - b);
    stage.median = stage.times[stage.times.length >> 1];
    stage.longest = stage.times.at(-1);
  }
  return { stages: [...stages.values()].sort((a, b) => a.id - b.id), tasks, failures, cores };
}
