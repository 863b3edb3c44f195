// Pages are built from these alone. Strings become text nodes, so nothing that a user wrote is ever markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show replaces what a region holds, and keeps the keyboard's place and the reader's selection in it.
export function show(region, ...children) {
  const next = h("div", {}, children);
  if (next.innerHTML === region.innerHTML) return;
  const selection = getSelection();
  if (!selection.isCollapsed && region.contains(selection.anchorNode)) return;
  const stops = () => [...region.querySelectorAll("a, button, summary")];
  const focused = stops().indexOf(document.activeElement);
  region.replaceChildren(...next.childNodes);
  stops()[focused]?.focus({ preventScroll: true });
}

export const card = (title, ...children) => h("section", { class: "card" }, title && h("h2", {}, title), children);
export const faint = (text) => h("small", { class: "faint" }, text);
export const empty = (text) => h("p", { class: "empty" }, text);
export const tile = (label, value, note) => h("div", { class: "card tile" }, h("span", { class: "faint" }, label), h("b", {}, value), note);

// table takes a function for each column, by heading.
export function table(rows, columns, whenEmpty) {
  if (rows.length === 0) return empty(whenEmpty);
  return h("table", {},
    h("thead", {}, h("tr", {}, Object.keys(columns).map((name) => h("th", { scope: "col" }, name)))),
    h("tbody", {}, rows.map((row) => h("tr", {}, Object.values(columns).map((cell) => h("td", {}, cell(row)))))));
}

const tones = {
  good: ["FINISHED", "SUCCEEDED", "DONE", "LEADER"],
  busy: ["RUNNING"],
  wait: ["ACCEPTED", "ALLOCATED", "STOPPING", "DRAINING", "DISCONNECTED"],
  bad: ["FAILED", "LOST", "UNHEALTHY", "UNREACHABLE"],
};
export const toneOf = (state) => Object.keys(tones).find((tone) => tones[tone].includes(state.toUpperCase())) ?? "";
export const badge = (state) => h("span", { class: `badge ${toneOf(state)}` }, state[0].toUpperCase() + state.slice(1).toLowerCase());

// meter shows fractions of a whole: what is used, what more is wanted, and a mark.
export function meter(used, { wanted = 0, mark, tone = "" } = {}) {
  const width = (fraction) => `${(100 * Math.max(0, Math.min(1, fraction || 0))).toFixed(1)}%`;
  return h("div", { class: "meter", role: "img", "aria-label": width(used) },
    h("span", { class: tone, style: { width: width(used) } }),
    h("span", { class: "wait", style: { width: width(Math.min(wanted, 1 - used)) } }),
    mark !== undefined && h("i", { style: { left: width(mark) } }));
}

export const pageSize = 50;

export function pager(total, offset, go) {
  if (total <= pageSize) return "";
  return h("div", { class: "row" },
    h("span", { class: "faint grow" }, `${(offset + 1).toLocaleString()}–${Math.min(offset + pageSize, total).toLocaleString()} of ${total.toLocaleString()}`),
    h("button", { disabled: offset === 0, onclick: () => go(Math.max(0, offset - pageSize)) }, "Previous"),
    h("button", { disabled: offset + pageSize >= total, onclick: () => go(offset + pageSize) }, "Next"));
}
