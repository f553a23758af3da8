// Loaded into every Node process of a test command. In a test runner, it asks for a report.
const fs = require("node:fs");
const path = require("node:path");

const { files } = require("./selection.cjs");
const report = path.join(__dirname, `node-${process.pid}.json`);

const RUNNERS = [
  [/\/(jest|jest-cli)\/bin\/jest(\.js)?$|\/react-scripts\/scripts\/test\.js$/, jest],
  [/\/vitest\/vitest\.mjs$/, vitest],
  [/\/mocha\/bin\/_?mocha(\.js)?$/, mocha],
];

// The wanted files that lie under this folder, as paths from it.
function wantedHere() {
  const here = process.cwd().replaceAll("\\", "/");
  const fromHere = (file) => {
    const parts = file.split("/").slice(1);
    const cut = parts.findLastIndex((_, at) => `${here}/`.endsWith(`/${[...parts.slice(0, at), ""].join("/")}`));
    return parts.slice(cut).join("/");
  };
  return (files ?? []).map(fromHere);
}

function add(flags) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags);
}

function remove(pattern) {
  for (let at = process.argv.length - 1; at > 1; at--) {
    if (!pattern.test(process.argv[at])) continue;
    process.argv.splice(at, /^\d+$/.test(process.argv[at + 1] ?? "") ? 2 : 1);
  }
}

function jest() {
  remove(/^(--bail(=.*)?|-b|--json|--passWithNoTests|--outputFile=.*)$/);
  add(["--json", `--outputFile=${report}`, "--bail=0", "--passWithNoTests"]);
  const patterns = wantedHere().map((file) => file.replace(/[^\w/-]/g, "."));
  process.argv.splice(2, 0, ...patterns);
}

function vitest() {
  remove(/^(--bail(=.*)?|--passWithNoTests)$/);
  const reporters = ["--reporter=default", "--reporter=json", `--outputFile.json=${report}`];
  add(["--passWithNoTests", ...reporters, "--bail=0", ...wantedHere()]);
}

function mocha(program) {
  process.env.SNAPCONTEXT_MOCHA = path.resolve(program, "../..");
  add(["--reporter", path.join(__dirname, "mocha.cjs")]);
}

// What the tests start must not report as if it were one of them.
function withdraw() {
  const { NODE_OPTIONS = "", SNAPCONTEXT_NODE_OPTIONS } = process.env;
  process.env.NODE_OPTIONS = NODE_OPTIONS.replace(SNAPCONTEXT_NODE_OPTIONS, "").trim();
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
  delete process.env.SNAPCONTEXT_NODE_OPTIONS;
}

const script = process.argv[1];
if (process.env.SNAPCONTEXT_NODE_OPTIONS && script && require("node:worker_threads").isMainThread) {
  const program = (fs.existsSync(script) ? fs.realpathSync(script) : script).replaceAll("\\", "/");
  const runner = RUNNERS.find(([pattern]) => pattern.test(program));
  if (runner) {
    withdraw();
    runner[1](program);
  } else if (process.env.NODE_TEST_CONTEXT) {
    // `node --test` starts a process for each file, and has no variable that selects files.
    withdraw();
    if (files && !files.some((file) => program.endsWith(file.slice(1)))) process.exit(0);
  }
}
