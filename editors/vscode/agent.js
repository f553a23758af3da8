// One conversation with `snapcontext acp`: the client's half of the Agent Client Protocol.
const { createInterface } = require("node:readline");
const program = require("./program.js");

/**
 * @typedef {{type: "diff", path: string, oldText?: string | null, newText: string}} Diff
 * @typedef {Diff | {type: "content", content: {text: string}}} Content
 * @typedef {{toolCallId: string, title?: string, status?: string, content?: Content[]}} Call
 * @typedef {{toolCall: Call, options: {optionId: string, name: string}[]}} Question
 * @typedef {{sessionUpdate: "agent_message_chunk", content: {text: string}}
 *   | {sessionUpdate: "tool_call" | "tool_call_update"} & Call
 *   | {sessionUpdate: "plan", entries: {content: string, status: string}[]}} Update
 * @typedef {{show(update: Update): void, ask(question: Question): Promise<string | undefined>}} Screen
 */

class Agent {
  /**
   * @param {string} folder
   * @param {Screen} screen
   */
  constructor(folder, screen) {
    const { child, ended } = program.start(folder, ["acp", ...program.flags()]);
    this.folder = folder;
    this.screen = screen;
    this.child = child;
    this.ended = ended;
    this.lastId = 0;
    /** @type {Map<number, {resolve(result: Record<string, string>): void, reject(error: Error): void}>} */
    this.waiting = new Map();
    /** @type {Promise<string> | undefined} */
    this.session = undefined;
    this.isUsable = true;
    ended.then(() => this.close());
    createInterface({ input: child.stdout }).on("line", (line) => {
      // What is not the protocol comes from some other program.
      this.#take(line).catch(() => child.kill());
    });
  }

  /**
   * @param {object[]} prompt
   * @returns {Promise<string>} Why the turn ended.
   */
  async prompt(prompt) {
    this.session ??= this.#open();
    const sessionId = await this.session;
    return (await this.#request("session/prompt", { sessionId, prompt })).stopReason;
  }

  async cancel() {
    const sessionId = await this.session?.catch(() => undefined);
    this.#send({ method: "session/cancel", params: { sessionId } });
  }

  /** The program records the step under way, and ends. */
  close() {
    this.isUsable = false;
    this.child.stdin.end();
  }

  async #open() {
    try {
      await this.#request("initialize", { protocolVersion: 1, clientCapabilities: {} });
      return (await this.#request("session/new", { cwd: this.folder, mcpServers: [] })).sessionId;
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /**
   * @param {string} method
   * @param {object} params
   * @returns {Promise<Record<string, string>>}
   */
  #request(method, params) {
    const id = ++this.lastId;
    this.#send({ id, method, params });
    return new Promise((resolve, reject) => {
      this.waiting.set(id, { resolve, reject });
      this.ended.then(reject);
    });
  }

  /** @param {object} message */
  #send(message) {
    this.child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }

  /** @param {string} line */
  async #take(line) {
    const { id, method, params, result, error } = JSON.parse(line);
    if (method === "session/update") {
      this.screen.show(params.update);
    } else if (method === "session/request_permission") {
      const optionId = await this.screen.ask(params);
      this.#send({ id, result: { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } } });
    } else if (!method) {
      if (error) this.waiting.get(id)?.reject(new Error(error.message));
      else this.waiting.get(id)?.resolve(result);
      this.waiting.delete(id);
    }
  }
}

module.exports = { Agent };
