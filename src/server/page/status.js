// The verdict of the tests, and the last plan.

import { get, send } from "./api.js";
import { badge, button, h, route } from "./dom.js";
import { inline } from "./markdown.js";

/** @param {?import("./api.js").Verdict} verdict */
export function verdictBadge(verdict) {
  if (!verdict) return badge("not tested", "");
  if (verdict.validity === "OBSOLETE") return badge("changed since the tests", "warn");
  if (verdict.validity !== "VALID") return badge("tests not tied to this code", "warn");
  const level = verdict.proof?.level;
  if (level === "proven") return badge("proven", verdict.passed ? "good" : "warn");
  if (!verdict.passed) return badge("tests failing", "bad");
  return level === "refuted" ? badge("refuted", "bad") : badge("tests passing", "good");
}

/** @param {import("./api.js").PlanStep[]} steps */
export function planView(steps) {
  const item = (/** @type {typeof steps[0]} */ step) => {
    const after = step.depends_on.length > 0 && `after ${step.depends_on.join(", ")}`;
    const facts = [
      step.id,
      after,
      step.runs && `runs: ${step.runs}`,
      step.check && `check: ${step.check}`,
      step.reason,
    ];
    const words = h(
      "div",
      {},
      inline(step.task),
      h("div", "dim small", facts.filter(Boolean).join(" · ")),
    );
    return h("li", {}, words, badge(step.state));
  };
  return h("ol", "plan", steps.map(item));
}

/** @param {import("./api.js").Visit} visit */
export async function statusView({ project }) {
  const [{ verdict }, { plan }] = await Promise.all([get("verdict"), get("plan")]);
  const runTests = async () => {
    location.hash = route("tasks", (await send("query", { task: "", kind: "tests" })).task_id);
  };
  const run = project.test_command && button("Run the tests", runTests, "end");
  const tests = h(
    "section",
    { class: "card", "aria-label": "Verdict" },
    h("div", "row wrap", h("h2", {}, "Verdict"), verdictBadge(verdict), run),
    verdict
      ? verdictFacts(verdict)
      : h("p", "dim", "A verdict ties a run of the tests to the exact code that was tested."),
  );
  const steps = h(
    "section",
    { class: "card", "aria-label": "Last plan" },
    h("h2", {}, "Last plan"),
    plan
      ? [h("p", {}, plan.task), planView(plan.steps)]
      : h("p", "dim", "Send a task as a plan, and its steps appear here."),
  );
  return h("div", "scroll", h("div", "column", h("h1", {}, "Status"), tests, steps));
}

/** @param {import("./api.js").Verdict} verdict */
function verdictFacts({ reason, passed, counts, command, time, tree_sha }) {
  const tally =
    counts && `${counts.passed} passed, ${counts.failed} failed, ${counts.skipped} skipped`;
  const facts = [
    ["Validity", reason],
    ["Result", tally ?? (passed ? "passed" : "failed")],
    ["Command", command],
    ["Time", time],
    ["Tree", tree_sha?.slice(0, 12) ?? "unknown"],
  ];
  return h(
    "dl",
    "facts",
    facts.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}
