import { call } from "./api.js";
import { card, h } from "./dom.js";

const mostCharacters = 500_000;

// logViewer follows one container's output. Give its offer function the containers that there are.
export function logViewer(id, leaving) {
  const text = h("pre", { class: "log", tabindex: 0, role: "log", "aria-live": "off" });
  const container = h("select", { "aria-label": "Container", onchange: follow });
  const stream = h("select", { "aria-label": "Stream", onchange: follow },
    h("option", { value: "" }, "stdout and stderr"), h("option", {}, "stdout"), h("option", {}, "stderr"));
  let following = new AbortController();

  function append(piece) {
    const atEnd = text.scrollHeight - text.scrollTop - text.clientHeight < 30;
    text.textContent = (text.textContent + piece).slice(-mostCharacters);
    if (atEnd) text.scrollTop = text.scrollHeight;
  }

  async function follow() {
    following.abort();
    following = new AbortController();
    const signal = AbortSignal.any([leaving, following.signal]);
    text.textContent = "";
    try {
      const answer = await call(`/apps/${id}/logs?${new URLSearchParams({ container: container.value, stream: stream.value, follow: true })}`, { signal });
      const reader = answer.body.pipeThrough(new TextDecoderStream()).getReader();
      for (let piece; !(piece = await reader.read()).done;) append(piece.value);
      if (!text.textContent) append("(no output)");
    } catch (error) {
      if (!signal.aborted) append(`\n(${error.message})`);
    }
  }

  function offer(containers) {
    const offered = new Set([...container.options].map((option) => option.value));
    const fresh = containers.filter((c) => !offered.has(c.id));
    container.append(...fresh.map((c) => h("option", { value: c.id }, `${c.role} ${c.id.slice(-9)} on ${c.node}`)));
    element.hidden = container.length === 0;
    if (offered.size === 0 && fresh.length > 0) {
      container.value = (fresh.findLast((c) => c.role === "master") ?? fresh[0]).id;
      follow();
    }
  }

  const element = card("", h("div", { class: "stack" }, h("div", { class: "row" }, h("b", { class: "grow" }, "Logs"), container, stream), text));
  element.hidden = true;
  return { element, offer };
}
