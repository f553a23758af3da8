// Turns a task's events into what is shown of it.

import { announceChange, follow, get, send } from "./api.js";
import { diffView } from "./diff.js";
import { attempt, badge, button, count, fileLink, fill, fold, h, toast } from "./dom.js";
import { inline, markdown } from "./markdown.js";
import { questionCard } from "./question.js";
import { receiptView } from "./receipt.js";
import { planView, verdictBadge } from "./status.js";

/** @typedef {import("./api.js").TaskEvent} TaskEvent */

const LAST_LINES = 12;

export class Timeline {
  /** Text that is still arriving, by who writes it. @type {Map<string, {text: string, view: HTMLElement}>} */
  #prose = new Map();
  /** Tool calls, test runs and questions that await their outcome. @type {Map<string, {event: TaskEvent, view: HTMLElement}>} */
  #open = new Map();
  /** @type {import("./api.js").PlanStep[]} */
  #steps = [];
  #plan = h("div", "card");
  #log = h("div", "log");
  #activity = h("span", "dim", "Waiting its turn");
  #foot = h("div", "row working");
  /** The last lines of the command that is running, and its timer. */
  #output = h("div", "stack");
  #model = "";

  /** @param {import("./api.js").Task & {task: string}} task */
  constructor(task) {
    this.id = task.task_id;
    const stop = button("Stop", () => send(`tasks/${this.id}/cancel`), "quiet");
    fill(this.#foot, h("span", "spinner"), this.#activity, stop);
    const request = h("div", "request", task.task ? inline(task.task) : "Run the tests");
    this.view = h("article", "turn", request, this.#log, this.#foot);
  }

  /** @param {AbortSignal} signal */
  follow(signal) {
    return follow(this.id, (event) => this.#show(event, ""), signal);
  }

  /**
   * @param {TaskEvent} event
   * @param {string} who the step or role that it comes from
   */
  #show(event, who) {
    const add = (/** @type {HTMLElement} */ view, key = "") => {
      if (who) view.dataset.who = who;
      if (key) this.#open.set(key, { event, view });
      this.#prose.delete(who);
      this.#log.append(view);
      return view;
    };
    const settle = (
      /** @type {string} */ key,
      /** @type {(begun: TaskEvent) => HTMLElement} */ make,
    ) => {
      const open = this.#open.get(key);
      if (!open) return void add(make(event));
      const view = make(open.event);
      if (who) view.dataset.who = who;
      open.view.replaceWith(view);
      this.#open.delete(key);
    };
    this.#activity.textContent = event.type === "question" ? "Waiting for you" : "Working";
    this.#output.remove();
    switch (event.type) {
      case "command_output":
        fill(this.#output, event.tail && h("pre", {}, event.tail), timer(event.seconds));
        this.#log.append(this.#output);
        break;
      case "within":
        this.#show(event.event, event.name);
        break;
      case "start":
        this.#model = event.model;
        announceChange();
        break;
      case "context":
        if (!who && event.files.length > 0) add(contextView(event.files));
        break;
      case "text": {
        // The architect's reply is the plan, which is shown as one.
        if (who === "architect") break;
        const prose = this.#prose.get(who) ?? { text: "", view: add(h("div", "prose")) };
        this.#prose.set(who, prose);
        this.#write(prose, event.text);
        break;
      }
      case "retry":
        this.#prose.get(who)?.view.remove();
        add(h("p", "warn small", `Trying again: ${event.reason}`));
        break;
      case "reply":
        this.#prose.delete(who);
        break;
      case "tool_call":
        add(h("div", "act", callLine(event, "running")), `${who}/${event.id}`);
        break;
      case "tool_result":
        settle(`${who}/${event.id}`, (call) => resultView(call, event));
        break;
      case "tests_started":
      case "check_started":
        add(h("div", "act", actLine("running", "Tests", event.command)), `${who}/tests`);
        break;
      case "tests":
        settle(`${who}/tests`, () => testsView(event));
        break;
      case "plan":
        this.#steps = event.steps;
        fill(add(this.#plan), h("h3", {}, "Plan"), planView(this.#steps));
        break;
      case "step":
        this.#steps = this.#steps.map((step) =>
          step.id === event.id ? { ...step, ...event } : step,
        );
        fill(this.#plan, h("h3", {}, "Plan"), planView(this.#steps));
        break;
      case "question":
        add(questionCard(this.id, /** @type {any} */ (event)), `question ${event.id}`);
        announceChange();
        break;
      case "answered":
        settle(`question ${event.question}`, ({ title }) =>
          h("p", "dim small", `${title} ${event.approved ? "Approved." : "Not approved."}`),
        );
        break;
      case "notice":
        add(h("p", "dim small", inline(event.message)));
        break;
      case "compacted":
        add(h("p", "dim small", "The conversation was shortened to fit the model."));
        break;
      case "result":
        for (const { view } of this.#open.values()) view.remove();
        this.#foot.replaceWith(this.#outcome(event));
        announceChange();
    }
  }

  /**
   * A replay brings thousands of pieces at once, so the text is laid out once for them all.
   * @param {{text: string, view: HTMLElement}} prose
   * @param {string} more
   */
  #write(prose, more) {
    prose.text += more;
    if (prose.view.hasAttribute("aria-busy")) return;
    prose.view.setAttribute("aria-busy", "true");
    setTimeout(() => {
      prose.view.removeAttribute("aria-busy");
      fill(prose.view, markdown(prose.text));
    }, 30);
  }

  /** @param {TaskEvent} result */
  #outcome(result) {
    const isDone = result.ok || result.stop === "old_failures";
    const word = isDone ? "done" : result.exit_code === 130 ? "stopped" : "failed";
    const tokens = result.usage.input + result.usage.output;
    const figures = [
      this.#model,
      tokens > 0 && count(tokens, "token"),
      result.cost && `$${result.cost.toFixed(3)}`,
      result.seconds > 0 && `${result.seconds.toFixed(1)} s`,
    ];
    const [changes, undo] = [h("div", "stack"), h("span", "end")];
    const revert = async () => {
      const { notices } = await send(`tasks/${this.id}/revert`);
      toast(["Reverted. History can bring it back.", ...notices].join("\n"));
      await showChanges();
    };
    const showChanges = async () => {
      const { diff, steps } = await get(`tasks/${this.id}/diff`);
      const label = `${count(result.changes.length, "file")} changed`;
      fill(changes, diff && fold(label, () => diffView(diff)));
      fill(undo, steps.length > 0 ? button("Revert", revert) : diff && badge("reverted", ""));
    };
    if (result.changes.length > 0 || !result.ok) attempt(showChanges);
    const isJudged = result.tests || result.server || result.steps;
    const verdict = result.tests?.verdict;
    /** @type {import("./api.js").Change[]} */
    const tests = result.changed_tests;
    return h(
      "section",
      { class: "card outcome", "aria-label": "Outcome" },
      h(
        "div",
        "row wrap",
        badge(word),
        verdict && verdictBadge(verdict),
        result.changes.length > 0 && !isJudged && badge("not tested", ""),
        h("span", "dim small", figures.filter(Boolean).join(" · ")),
        undo,
      ),
      result.error && h("p", "bad", inline(result.error)),
      result.hint && h("p", "dim", inline(result.hint)),
      result.proof && receiptView(result.proof),
      !result.proof &&
        tests.length > 0 &&
        h("p", "warn small", `Tests were changed: ${tests.map((it) => it.path).join(", ")}`),
      changes,
    );
  }
}

/**
 * Counts on by itself while it is on the page, since a quiet command sends few events.
 * @param {number} seconds
 */
function timer(seconds) {
  const began = Date.now() - seconds * 1000;
  const view = h("span", "dim small", `running for ${seconds} s`);
  const ticking = setInterval(() => {
    if (!view.isConnected) clearInterval(ticking);
    view.textContent = `running for ${Math.round((Date.now() - began) / 1000)} s`;
  }, 1000);
  return view;
}

/**
 * A command ends with what went wrong, and then its status.
 * @param {string} output
 */
function endingView(output) {
  const lines = output.split("\n");
  const earlier = lines.splice(0, Math.max(0, lines.length - LAST_LINES));
  const label = count(earlier.length, "earlier line");
  return [
    earlier.length > 0 && fold(label, () => h("pre", {}, earlier.join("\n"))),
    h("pre", {}, lines.join("\n")),
  ];
}

/**
 * @param {string} state
 * @param {string} name
 * @param {string} detail
 */
function actLine(state, name, detail) {
  const dot = h("span", { class: `dot ${state}`, role: "img", "aria-label": state });
  return [dot, h("b", {}, name), h("span", "mono dim clip", detail)];
}

/**
 * @param {TaskEvent} call
 * @param {string} state
 */
function callLine({ name, arguments: given }, state) {
  const main = given?.command ?? given?.pattern ?? given?.path ?? given?.query ?? given?.url;
  const words = Object.values(given ?? {}).filter((value) => typeof value === "string");
  return actLine(state, name.replaceAll("_", " "), String(main ?? words.join("  ")));
}

/**
 * @param {TaskEvent} call
 * @param {TaskEvent} result
 */
function resultView(call, { ok, output, diff }) {
  const isCommand = ["run_command", "command_status"].includes(call.name);
  const text = () => (isCommand ? h("div", "stack", ...endingView(output)) : h("pre", {}, output));
  const body = () => (diff ? diffView(diff) : text());
  const view = fold(callLine(call, ok ? "done" : "failed"), body, "act");
  view.open = Boolean(diff) || !ok;
  return view;
}

/** @param {TaskEvent} run */
function testsView({ passed, status, command, output }) {
  const line = actLine(passed ? "done" : "failed", `Tests: ${status}`, command);
  return fold(line, () => h("pre", {}, output || "Nothing to report."), "act");
}

/** @param {{path: string, reasons: string[]}[]} files */
function contextView(files) {
  const line = actLine(
    "done",
    `Found ${count(files.length, "file")}`,
    files.map((it) => it.path).join("  "),
  );
  const row = (/** @type {typeof files[0]} */ { path, reasons }) =>
    h("p", "small", fileLink(path), " ", h("span", "dim", reasons.join("; ")));
  return fold(line, () => files.map(row), "act");
}
