// What the user sees of a turn: live output, proposed edits as diffs, and questions.
const { randomUUID } = require("node:crypto");
const { basename } = require("node:path");
const vscode = require("vscode");

const SCHEME = "snapcontext";
/** @type {Record<string, string>} */
const MARKS = { completed: "x", in_progress: ">" };

/** In a notification, `[text](command:…)` would be a link that runs a command. @param {string} text */
const inert = (text) => text.replaceAll("](", "] (");

class Screen {
  constructor() {
    this.output = vscode.window.createOutputChannel("SnapContext");
    /** @type {Map<string, string>} The read-only documents, by their query. */
    this.texts = new Map();
    this.documents = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: (uri) => this.texts.get(uri.query) ?? "",
    });
    /** @type {{pose(): Promise<void>, settle(optionId?: string): void} | undefined} */
    this.question = undefined;
    this.onQuestion = () => {};
    this.isInLine = false;
  }

  dispose() {
    this.output.dispose();
    this.documents.dispose();
  }

  /** @param {string} text */
  line(text) {
    this.output.append(`${this.isInLine ? "\n" : ""}${text}\n`);
    this.isInLine = false;
  }

  /** @param {import("./agent.js").Update} update */
  show(update) {
    if (update.sessionUpdate === "agent_message_chunk") {
      const { text } = update.content;
      // The program's own notes come whole, and escaped for Markdown.
      this.output.append(text.endsWith("\n\n") ? text.replace(/\\([_*[\]<>|#&~$@`\\])/g, "$1") : text);
      this.isInLine = !text.endsWith("\n");
    } else if (update.sessionUpdate === "tool_call") {
      this.line(`• ${update.title}`);
    } else if (update.sessionUpdate === "tool_call_update" && update.status === "failed") {
      this.line(textOf(update).replace(/^/gm, "    "));
    } else if (update.sessionUpdate === "plan") {
      this.line(update.entries.map((step) => `[${MARKS[step.status] ?? " "}] ${step.content}`).join("\n"));
    }
  }

  /**
   * A read-only document.
   * @param {string} name
   * @param {string} text
   */
  document(name, text) {
    const query = randomUUID();
    this.texts.set(query, text);
    return vscode.Uri.from({ scheme: SCHEME, path: `/${name}`, query });
  }

  /**
   * Closing the notification answers nothing; the status bar brings it back.
   * @param {import("./agent.js").Question} question
   * @returns {Promise<string | undefined>}
   */
  async ask({ toolCall, options }) {
    const diffs = (toolCall.content ?? []).filter((content) => content.type === "diff");
    const pairs = diffs.map(({ path, oldText, newText }) => {
      const name = basename(path);
      return [vscode.Uri.file(path), this.document(name, oldText ?? ""), this.document(name, newText)];
    });
    const [title, detail] = [toolCall.title ?? "Allow this?", textOf(toolCall)];
    this.line(`? ${title}\n${detail}`.trimEnd());
    const optionId = await new Promise((settle) => {
      const pose = async () => {
        if (pairs.length === 1) await vscode.commands.executeCommand("vscode.diff", pairs[0][1], pairs[0][2], title);
        if (pairs.length > 1) await vscode.commands.executeCommand("vscode.changes", title, pairs);
        // A dialog shows a command whole, but would cover a diff.
        const [modal, names] = [pairs.length === 0, options.map((option) => option.name)];
        const message = modal ? title : inert(`${title} ${detail}`);
        const chosen = await vscode.window.showWarningMessage(message, { modal, detail }, ...names);
        if (chosen || modal) settle(options.find((option) => option.name === chosen)?.optionId);
      };
      this.question = { pose, settle };
      this.onQuestion();
      pose().catch(() => settle(undefined));
    });
    this.question = undefined;
    this.onQuestion();
    await this.#close(pairs.flat());
    return optionId;
  }

  /** @param {vscode.Uri[]} uris */
  async #close(uris) {
    const isOurs = (/** @type {vscode.Uri | undefined} */ uri) => uris.some((it) => it.query === uri?.query);
    const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
    const shown = tabs.filter((tab) => tab.input?.modified?.scheme === SCHEME && isOurs(tab.input.modified));
    await vscode.window.tabGroups.close(shown);
    for (const uri of uris) this.texts.delete(uri.query);
  }
}

/** A call's text, without its code fences. @param {import("./agent.js").Call} call */
function textOf(call) {
  const texts = (call.content ?? []).flatMap((content) => (content.type === "content" ? [content.content.text] : []));
  return texts.map((text) => text.replace(/^(`{3,})\w*\n([\s\S]*)\n\1\n$/, "$2")).join("\n");
}

module.exports = { Screen, inert };
