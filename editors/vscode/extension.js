// The commands. The program does the work, so they have the terminal's gate, history and undo.
const { createInterface } = require("node:readline");
const { pathToFileURL } = require("node:url");
const vscode = require("vscode");
const { Agent } = require("./agent.js");
const program = require("./program.js");
const { Screen, inert } = require("./screen.js");

/**
 * @typedef {{id: number, run: string, task: string, kind: string, reverted_by: number | null,
 *   changes: {path: string}[]}} Step
 */

class Extension {
  constructor() {
    this.screen = new Screen();
    this.status = vscode.window.createStatusBarItem();
    /** @type {Map<string, Agent>} By folder. */
    this.agents = new Map();
    /** @type {Agent | undefined} */
    this.working = undefined;
    /** @type {Set<string>} URIs that go with the next task. */
    this.context = new Set();
    /** @type {Map<string, {stop(): void, address: Promise<string>}>} By folder. */
    this.pages = new Map();
    this.screen.onQuestion = () => this.showStatus();
    this.showStatus();
  }

  dispose() {
    for (const agent of this.agents.values()) agent.close();
    for (const page of this.pages.values()) page.stop();
    this.screen.dispose();
    this.status.dispose();
  }

  showStatus() {
    const attached = this.context.size ? `: ${this.context.size} attached` : "";
    let [text, command] = [`SnapContext${attached}`, "run"];
    if (this.working) [text, command] = ["$(sync~spin) SnapContext: stop", "cancel"];
    if (this.screen.question) [text, command] = ["$(question) SnapContext asks", "answer"];
    Object.assign(this.status, { text, command: `snapcontext.${command}` }).show();
  }

  /**
   * @param {string} command The chat command that the task is given to.
   * @param {string} prompt
   * @param {unknown} given A task from a key binding or another extension.
   */
  async work(command, prompt, given) {
    const cwd = await folder();
    const task = typeof given === "string" ? given : await vscode.window.showInputBox({ prompt, ignoreFocusOut: true });
    if (!task?.trim()) return;
    // The agent reads and edits the files on disk.
    await vscode.workspace.saveAll(false);
    this.requireIdle();
    let agent = this.agents.get(cwd);
    if (!agent?.isUsable) agent = new Agent(cwd, this.screen);
    this.agents.set(cwd, agent);
    const links = [...this.context].map((uri) => ({ type: "resource_link", name: uri, uri }));
    this.working = agent;
    this.showStatus();
    this.screen.output.show(true);
    this.screen.line(`\n> ${command}${task}`);
    try {
      const ending = await agent.prompt([{ type: "text", text: command + task }, ...links]);
      for (const link of links) this.context.delete(link.uri);
      this.screen.line(ending === "cancelled" ? "[stopped]" : "[finished]");
    } finally {
      this.working = undefined;
      this.screen.question?.settle();
      this.showStatus();
    }
  }

  requireIdle() {
    if (this.working) throw new Error("a task is under way. Wait for it, or stop it.");
  }

  /** The next task starts afresh, with the settings as they are then. */
  newConversation() {
    this.requireIdle();
    for (const agent of this.agents.values()) agent.close();
    this.screen.line("[new conversation]");
  }

  /**
   * @param {unknown} clicked
   * @param {unknown} selected The explorer's whole selection.
   */
  addToContext(clicked, selected) {
    const editor = vscode.window.activeTextEditor;
    const uri = clicked instanceof vscode.Uri ? clicked : editor?.document.uri;
    if (uri?.scheme !== "file") throw new Error("open a saved file first, or choose one in the explorer.");
    if (Array.isArray(selected) && selected.length) {
      for (const each of selected) this.context.add(pathToFileURL(each.fsPath).href);
    } else {
      const part = editor?.document.uri.fsPath === uri.fsPath && !editor.selection.isEmpty && editor.selection;
      const lines = part ? `#L${part.start.line + 1}:${part.end.line + 1}` : "";
      this.context.add(pathToFileURL(uri.fsPath).href + lines);
    }
    this.showStatus();
  }

  clearContext() {
    this.context.clear();
    this.showStatus();
  }

  async review() {
    const cwd = await folder();
    const ids = (await lastRun(cwd)).map((step) => String(step.id));
    const { diff } = /** @type {{diff: string}} */ (await program.report(cwd, ["revert", "--diff", ...ids]));
    await vscode.window.showTextDocument(this.screen.document("last-run.diff", diff));
  }

  async revert() {
    this.requireIdle();
    const cwd = await folder();
    const steps = await lastRun(cwd);
    const paths = [...new Set(steps.flatMap((step) => step.changes.map((change) => change.path)))];
    const detail = paths.slice(0, 20).join("\n") + (paths.length > 20 ? `\nand ${paths.length - 20} more` : "");
    const question = `Revert "${steps[0].task.slice(0, 200)}"?`;
    if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, "Revert"))) return;
    await vscode.workspace.saveAll(false);
    await program.report(cwd, ["revert", "--auto", ...steps.map((step) => String(step.id))]);
    this.screen.line(`[reverted ${paths.length} file(s)]`);
  }

  /** One server for each folder, until the window closes. */
  async openWeb() {
    const cwd = await folder();
    let page = this.pages.get(cwd);
    if (!page) {
      const { child, ended } = program.start(cwd, ["serve", "--port=0", "--json", ...program.flags()]);
      /** @type {Promise<string>} */
      const address = new Promise((resolve, reject) => {
        createInterface({ input: child.stdout }).once("line", resolve);
        ended.then(reject);
      }).then((line) => {
        const { page, error } = JSON.parse(line);
        if (!page) throw new Error(error);
        return page;
      });
      page = { address, stop: () => child.kill() };
      this.pages.set(cwd, page);
      ended.then(() => this.pages.delete(cwd));
    }
    const address = await page.address;
    const reached = await vscode.env.asExternalUri(vscode.Uri.parse(address));
    if (reached.path === "/") return vscode.env.openExternal(vscode.Uri.parse(address));
    // code-server reaches a port through a path of its own, under which the page cannot work.
    const message = "Open this address in a browser. From another machine, forward its port first.";
    return vscode.window.showWarningMessage(message, { modal: true, detail: address });
  }
}

/** The folder of the file in front, or else the only one, or else the user's choice. */
async function folder() {
  const [folders, open] = [vscode.workspace.workspaceFolders ?? [], vscode.window.activeTextEditor?.document.uri];
  if (!folders.length) throw new Error("open a folder first.");
  const known = (open && vscode.workspace.getWorkspaceFolder(open)) ?? (folders.length === 1 ? folders[0] : undefined);
  const chosen = known ?? (await vscode.window.showWorkspaceFolderPick());
  if (!chosen) throw new Error("no folder was chosen.");
  return chosen.uri.fsPath;
}

/**
 * The steps that still stand, of the last run that has any.
 * @param {string} cwd
 */
async function lastRun(cwd) {
  const { steps } = /** @type {{steps: Step[]}} */ (await program.report(cwd, ["revert", "--list"]));
  const standing = steps.filter((step) => step.kind !== "revert" && !step.reverted_by).sort((a, b) => a.id - b.id);
  if (!standing.length) throw new Error("no change is recorded in this project.");
  return standing.filter((step) => step.run === standing.at(-1)?.run);
}

/** @param {{subscriptions: vscode.Disposable[]}} context */
function activate({ subscriptions }) {
  const it = new Extension();
  /** @type {Record<string, (first?: unknown, second?: unknown) => unknown>} */
  const commands = {
    run: (task) => it.work("", "What should SnapContext do?", task),
    plan: (task) => it.work("/plan ", "What should be planned?", task),
    testLoop: (task) => it.work("/fix ", "What should be done, until the tests pass?", task),
    cancel: () => it.working?.cancel(),
    answer: () => it.screen.question?.pose(),
    newConversation: () => it.newConversation(),
    addToContext: (clicked, selected) => it.addToContext(clicked, selected),
    clearContext: () => it.clearContext(),
    showOutput: () => it.screen.output.show(false),
    review: () => it.review(),
    revert: () => it.revert(),
    openWeb: () => it.openWeb(),
    chat: async () => program.inTerminal(await folder(), ["chat", ...program.flags()]),
    init: async () => program.inTerminal(await folder(), ["init"]),
  };
  for (const [name, command] of Object.entries(commands)) {
    const reporting = async (/** @type {unknown[]} */ ...given) => {
      try {
        await command(given[0], given[1]);
      } catch (error) {
        const message = error instanceof Error ? error.message : String(error);
        it.screen.line(`error: ${message}`);
        vscode.window.showErrorMessage(inert(`SnapContext: ${message}`));
      }
    };
    subscriptions.push(vscode.commands.registerCommand(`snapcontext.${name}`, reporting));
  }
  subscriptions.push(it);
}

module.exports = { activate };
