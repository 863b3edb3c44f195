export const MiB = 2 ** 20;

export function size(bytes) {
  const power = Math.max(0, Math.min(5, Math.floor(Math.log2(bytes || 1) / 10)));
  return `${+(bytes / 1024 ** power).toPrecision(3)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

export function duration(ms) {
  if (ms < 1000) return `${+ms.toPrecision(ms < 10 ? 2 : 3)} ms`;
  if (ms < 60e3) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 3600e3) return `${Math.floor(ms / 60e3)} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(ms / 3600e3)} h ${Math.floor(ms / 60e3) % 60} min`;
}

export const moment = (ms) => new Date(ms).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
export const room = ({ cores, memoryBytes }) => `${count(cores, "core")}, ${size(memoryBytes)}`;
export const percent = (fraction) => `${+(100 * fraction).toFixed(1)}%`;
