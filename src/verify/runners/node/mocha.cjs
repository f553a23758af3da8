// A Mocha reporter that prints as usual, and writes the results in the form of Jest's JSON.
const { writeFileSync } = require("node:fs");
const path = require("node:path");
const { inspect } = require("node:util");

const Mocha = require(process.env.SNAPCONTEXT_MOCHA);
const { names } = require("./selection.cjs");

const destination = path.join(__dirname, `node-${process.pid}.json`);
const report = { testResults: [], wasInterrupted: true };
process.on("exit", () => writeFileSync(destination, JSON.stringify(report)));

function explain(error) {
  const text = String(error?.stack || error?.message || error);
  if (error?.expected === undefined) return text;
  return `expected: ${inspect(error.expected)}\nactual: ${inspect(error.actual)}\n${text}`;
}

function failFile(name, error) {
  report.testResults.push({ name, status: "failed", message: explain(error) });
}

function record(test, status, error) {
  const result = {
    ancestorTitles: test.titlePath().slice(0, -1),
    title: test.title,
    status,
    failureMessages: error ? [explain(error)] : [],
  };
  report.testResults.push({ name: test.file ?? test.parent?.file, assertionResults: [result] });
}

// One file that cannot be imported must not keep the others from running.
const load = Mocha.prototype.loadFilesAsync;
if (load) {
  Mocha.prototype.loadFilesAsync = async function (...given) {
    const { files } = this;
    for (const file of files) {
      const suites = this.suite.suites.length;
      this.files = [file];
      try {
        await load.apply(this, given);
      } catch (error) {
        // A `describe` that threw stays open, and would take in the tests of later files.
        if (this.suite.suites.length > suites) throw error;
        console.error(error);
        failFile(path.resolve(file), error);
      }
    }
    this.files = files;
  };
}

module.exports = class extends Mocha.reporters.Spec {
  constructor(runner, options) {
    super(runner, options);
    if (names) {
      const escaped = names.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
      runner.grep(new RegExp(`(?:${escaped.join("|")})$`));
    }
    runner.on("suite", (suite) => suite.bail?.(false));
    runner.on("pass", (test) => record(test, "passed"));
    runner.on("pending", (test) => record(test, "pending"));
    let isRootFailed = false;
    runner.on("fail", (test, error) => {
      const file = test.file ?? test.parent?.file;
      if (!file || (test.type === "hook" && test.parent?.root)) isRootFailed = true;
      else if (test.type === "hook") failFile(file, error);
      else record(test, "failed", error);
    });
    runner.on("end", () => {
      report.wasInterrupted = isRootFailed;
    });
  }
};
