// A reporter for `node --test` that writes the results in the form of Jest's JSON.
const { writeFileSync } = require("node:fs");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { inspect } = require("node:util");

const { files } = require("./selection.cjs");

const LONGEST_OUTPUT = 20000;

function explain(error) {
  const cause = error?.cause ?? error;
  return String(cause?.stack ?? (typeof cause === "string" ? cause : inspect(cause)));
}

function fileOf({ file = process.argv[1] ?? "" }) {
  return file.startsWith("file:") ? fileURLToPath(file) : path.resolve(file);
}

module.exports = async function* (events) {
  const testResults = [];
  const titles = [];
  const errorOutput = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") titles[data.nesting] = data.name;
    if (type === "test:stderr") {
      const soFar = errorOutput.get(fileOf(data)) ?? "";
      errorOutput.set(fileOf(data), (soFar + data.message).slice(-LONGEST_OUTPUT));
    }
    if (type !== "test:pass" && type !== "test:fail") continue;
    const name = fileOf(data);
    const error = data.details?.error;
    // A file has a result of its own when it fails outside its tests, or declares none.
    const isFile = data.nesting === 0 && path.resolve(data.name) === name;
    const isWanted = !files || files.some((file) => name.replaceAll("\\", "/").endsWith(file.slice(1)));
    if (isFile && !isWanted) continue;
    if (isFile || data.details?.type === "suite") {
      if (error && error.failureType !== "subtestsFailed" && !data.todo) {
        const message = (isFile && errorOutput.get(name)) || explain(error);
        testResults.push({ name, status: "failed", message });
      }
      if (error || !isFile) continue;
    }
    const isSkipped = [data.skip, data.todo, data.expectFailure].some((mark) => mark || mark === "");
    const result = {
      ancestorTitles: titles.slice(0, data.nesting),
      title: isFile ? path.basename(name) : data.name,
      status: isSkipped ? "pending" : error ? "failed" : "passed",
      failureMessages: error ? [explain(error)] : [],
    };
    testResults.push({ name, assertionResults: [result] });
  }
  writeFileSync(path.join(__dirname, `node-${process.pid}.json`), JSON.stringify({ testResults }));
  yield "";
};
