// Starts the snapcontext program as the user's settings say. No shell is involved.
const { spawn } = require("node:child_process");
const vscode = require("vscode");

const settings = () => vscode.workspace.getConfiguration("snapcontext");

/** @returns {string} */
const path = () => settings().get("path", "") || "snapcontext";

/** @returns {string[]} The flags for a command that talks to a model. */
function flags() {
  const chosen = ["provider", "model"].filter((name) => settings().get(name, ""));
  const confirms = settings().get("confirm", true);
  return [...chosen.map((name) => `--${name}=${settings().get(name, "")}`), ...(confirms ? [] : ["--no-confirm"])];
}

/**
 * @param {string} folder
 * @param {string[]} words
 * @returns {{child: import("node:child_process").ChildProcessWithoutNullStreams, ended: Promise<Error>}}
 *   `ended` says why it is no longer running.
 */
function start(folder, words) {
  // Windows would otherwise look for the program in the project's folder first.
  process.env.NoDefaultCurrentDirectoryInExePath = "1";
  const child = spawn(path(), words, { cwd: folder, windowsHide: true });
  let complaints = "";
  child.stdout.setEncoding("utf8");
  child.stderr.setEncoding("utf8").on("data", (text) => {
    complaints = (complaints + text).slice(-2000);
  });
  // A write to a program that has gone is reported through `ended`.
  child.stdin.on("error", () => {});
  const ended = new Promise((resolve) => {
    child.on("error", (error) =>
      resolve(new Error(`cannot start ${path()} (${error.message}). Install it, or set snapcontext.path.`)),
    );
    child.on("close", (code) => resolve(new Error(complaints.trim() || `it ended with exit code ${code}`)));
  });
  return { child, ended };
}

/**
 * Runs a command to its end, and returns what it reports with `--json`.
 * @param {string} folder
 * @param {string[]} words
 * @returns {Promise<unknown>}
 */
async function report(folder, words) {
  const { child, ended } = start(folder, [...words, "--json"]);
  let printed = "";
  child.stdin.end();
  child.stdout.on("data", (text) => {
    printed += text;
  });
  const why = await ended;
  if (!printed.trim()) throw why;
  const last = JSON.parse(printed.trim().split("\n").pop() ?? "");
  if (child.exitCode !== 0) throw new Error([last.error, last.hint].filter(Boolean).join("; "));
  return last;
}

/**
 * @param {string} folder
 * @param {string[]} words
 */
function inTerminal(folder, words) {
  vscode.window.createTerminal({ name: "SnapContext", cwd: folder, shellPath: path(), shellArgs: words }).show();
}

module.exports = { flags, start, report, inTerminal };
