// The tasks: a list of conversations, and one of them as it happens.

import { CHANGED, get } from "./api.js";
import { composer } from "./composer.js";
import { ago, attempt, fill, h, route } from "./dom.js";
import { Timeline } from "./timeline.js";

/** @typedef {import("./api.js").Task} Task */

const POLL_MS = 3000;

/** @returns {Promise<Task[]>} */
const newest = async () => (await get("tasks", { limit: "200" })).tasks;

/** @param {import("./api.js").Visit} visit */
export async function tasksView({ thing, project, signal }) {
  let tasks = await newest();
  // With nothing named, the page rejoins what is running.
  const id = thing || tasks.find((task) => task.status === "running")?.task_id || "new";
  if (!thing && id !== "new") history.replaceState(null, "", route("tasks", id));
  const thread = () => threads(tasks).find((it) => it.some((task) => task.task_id === id));

  const list = h("nav", { class: "list", "aria-label": "Tasks" });
  let shown = "";
  const showList = () => {
    const state = JSON.stringify([tasks, tasks.map((task) => ago(task.created))]);
    if (state !== shown)
      fill(
        list,
        threads(tasks).map((it) => threadLink(it, id)),
      );
    shown = state;
  };
  showList();
  let asking = Promise.resolve();
  let isDue = false;
  const refresh = () => {
    if (isDue) return;
    isDue = true;
    asking = asking.then(async () => {
      isDue = false;
      tasks = await newest().catch(() => tasks);
      showList();
    });
  };
  const timer = setInterval(() => document.hidden || refresh(), POLL_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  document.addEventListener(CHANGED, refresh, { signal });

  const side = h(
    "aside",
    "side",
    h("a", { class: "button", href: route("tasks", "new") }, "New task"),
    list,
  );
  if (id === "new") return h("div", "split starting", side, start(project));

  const ids = thread()?.map((task) => task.task_id) ?? [encodeURIComponent(id)];
  const timelines = await Promise.all(
    ids.map(async (it) => new Timeline(await get(`tasks/${it}`))),
  );
  // One after another, since a browser opens few connections to a server.
  attempt(async () => {
    for (const timeline of timelines) await timeline.follow(signal);
  });
  const conversation = async () => {
    tasks = await newest();
    const [first] = thread() ?? [];
    if (first && !first.conversation && ["queued", "running"].includes(first.status)) {
      throw new Error(
        "A follow-up can be sent once this task has ended. Stop it, or start a new task.",
      );
    }
    return first?.conversation;
  };
  const back = h("a", { class: "back", href: route("tasks", "new") }, "All tasks");
  const turns = scrollingAlong(
    h(
      "div",
      "column",
      back,
      timelines.map((it) => it.view),
    ),
    signal,
  );
  const next = h("div", "column dock", composer(project, conversation, "Follow up"));
  return h("div", "split chosen", side, h("div", "pane", turns, next));
}

/** @param {import("./api.js").Project} project */
function start(project) {
  const form = composer(project, async () => null);
  form.querySelector("textarea")?.setAttribute("data-first", "");
  const fact = (/** @type {string} */ name, /** @type {string} */ value) => [
    h("dt", {}, name),
    h("dd", "mono", value),
  ];
  const facts = [
    ...fact("Folder", project.root),
    ...fact("Model", [project.provider, project.model].filter(Boolean).join(" / ") || "not chosen"),
    ...fact("Tests", project.test_command ?? "none found"),
  ];
  const heading = h("h1", {}, `What should change in ${project.name}?`);
  return h("div", "pane start", h("div", "column", heading, form, h("dl", "facts small", facts)));
}

/**
 * Each conversation's tasks, oldest first; the newest conversation comes first.
 * @param {Task[]} tasks
 */
function threads(tasks) {
  /** @type {Map<string, Task[]>} */
  const found = new Map();
  for (const task of tasks) {
    const key = task.conversation ?? task.task_id;
    found.set(key, [task, ...(found.get(key) ?? [])]);
  }
  return [...found.values()];
}

/**
 * @param {Task[]} thread
 * @param {string} current
 */
function threadLink(thread, current) {
  const last = thread[thread.length - 1];
  const state = last.awaits_answer ? "asking" : last.status;
  const isCurrent = thread.some((task) => task.task_id === current);
  return h(
    "a",
    { class: "thread", href: route("tasks", last.task_id), "aria-current": String(isCurrent) },
    h("span", `dot ${state}`),
    h("span", "clip", thread[0].title || "Run the tests"),
    h(
      "span",
      "dim small",
      `${last.awaits_answer ? "needs you" : last.status} · ${ago(last.created)}`,
    ),
  );
}

/**
 * Stays at the end as `content` grows, unless the user has scrolled up.
 * @param {HTMLElement} content
 * @param {AbortSignal} signal
 */
function scrollingAlong(content, signal) {
  let [follows, before] = [true, 0];
  const onscroll = () => {
    const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
    follows = isAtEnd || (follows && scroller.scrollTop >= before);
    before = scroller.scrollTop;
  };
  const scroller = h("div", { class: "scroll", onscroll }, content);
  const observer = new ResizeObserver(() => follows && scroller.scrollTo(0, scroller.scrollHeight));
  observer.observe(content);
  signal.addEventListener("abort", () => observer.disconnect());
  return scroller;
}
