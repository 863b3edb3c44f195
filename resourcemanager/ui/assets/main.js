import { request } from "./api.js";
import application from "./pages/application.js";
import applications from "./pages/applications.js";
import nodes from "./pages/nodes.js";
import overview from "./pages/overview.js";
import queues from "./pages/queues.js";

const refreshInterval = 2000;
const root = document.documentElement;
const main = document.querySelector("main");
const problem = document.querySelector("#problem");
let leaving = new AbortController();

function report(error) {
  problem.textContent = error?.message ?? "";
  problem.hidden = !error;
}

// A page takes its context, and returns its elements and a function that brings them up to date.
function open() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const [, section, id] = location.hash.split("?")[0].split("/");
  const page = id ? application : { applications, nodes, queues }[section] ?? overview;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#/${section ?? ""}` ? "page" : null;
  }
  document.title = `${id ?? document.querySelector("nav [aria-current]")?.textContent ?? "Overview"} · Bobbin`;

  // Updates take turns, so that an older answer is never shown over a newer one.
  let turn = Promise.resolve();
  const refresh = () => (turn = turn.then(async () => {
    if (signal.aborted) return;
    await update().then(() => report(), (error) => signal.aborted || report(error));
    main.dataset.ready = "";
  }));
  const act = (question, change) => confirm(question) && change().then(refresh, (error) => alert(error.message));
  const { elements, update } = page({ id, signal, refresh, act, query: new URLSearchParams(location.hash.split("?")[1]) });
  delete main.dataset.ready;
  main.replaceChildren(...elements);
  (async () => {
    for (let first = true; !signal.aborted; first = false) {
      if (first || !document.hidden) await refresh();
      await new Promise((resolve) => setTimeout(resolve, refreshInterval));
    }
  })();
}

if (localStorage.theme) root.dataset.theme = localStorage.theme;
document.querySelector("#theme").onclick = () => {
  const dark = (root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  root.dataset.theme = localStorage.theme = dark ? "light" : "dark";
};
document.querySelector("#sign-out").onclick = () => request("/ui/sign-out", { method: "POST" }).finally(() => {
  delete localStorage.sessionKey;
  location.reload();
});
addEventListener("keydown", (event) => {
  const search = main.querySelector("input[type=search]");
  if (event.key === "/" && search && event.target !== search) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener("hashchange", () => {
  open();
  main.focus();
});
open();
