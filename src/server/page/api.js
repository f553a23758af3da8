// Talks to the server.

/** @typedef {{path: string, kind: "added" | "modified" | "deleted"}} Change */
/** @typedef {{id: string, task: string, state: string, depends_on: string[], runs: ?string, check: ?string, reason: ?string}} PlanStep */
/** @typedef {{validity: string, passed: boolean, reason: string, command: string, time: string, tree_sha: ?string, counts: ?{passed: number, failed: number, skipped: number}, proof?: {level: string}}} Verdict */
/** @typedef {{id: number, title: string, detail: string, hunks: number, notes: string[], always: ?string}} Question */
/** @typedef {{task_id: string, title: string, kind: string, status: string, created: number, awaits_answer: boolean, conversation: ?string}} Task */
/** @typedef {{name: string, root: string, provider: ?string, model: ?string, test_command: ?string, may_ask: boolean, confirms_edits: boolean}} Project */
/** @typedef {{type: string} & Record<string, any>} TaskEvent */
/**
 * What a view is given. `signal` is aborted when the user leaves it.
 * @typedef {{thing: string, project: Project, signal: AbortSignal}} Visit
 */

export class Refusal extends Error {}

/** Sent on `document` when the tasks, the verdict or the inbox may have changed. */
export const CHANGED = "project-changed";

export function announceChange() {
  document.dispatchEvent(new Event(CHANGED));
}

/** Without its cookie, the address leads to the sign-in page. */
export function signOut() {
  sessionStorage.removeItem("key");
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS
  document.cookie = "snapcontext_page=; Path=/; Max-Age=0";
  location.reload();
}

/**
 * @param {string} path under /api/v1, or from the top
 * @param {RequestInit} options
 */
async function request(path, options) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("key")}` };
  const address = path.startsWith("/") ? path : `/api/v1/${path}`;
  const response = await fetch(address, { ...options, headers }).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.status === 401) signOut();
  if (response.ok) return response;
  const { detail, hint } = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Refusal(hint ? `${detail}; ${hint}` : detail);
}

/**
 * @param {string} path
 * @param {Record<string, string>} [query]
 * @returns {Promise<any>}
 */
export async function get(path, query) {
  return (await request(query ? `${path}?${new URLSearchParams(query)}` : path, {})).json();
}

/**
 * @param {string} path
 * @returns {Promise<any>}
 */
export async function send(path, body = {}, method = "POST") {
  const response = await request(path, { method, body: JSON.stringify(body) });
  announceChange();
  return response.json();
}

/**
 * Hands over each event of a task once, up to its result, and reconnects by itself.
 * @param {string} id
 * @param {(event: TaskEvent) => void} show
 * @param {AbortSignal} signal
 */
export async function follow(id, show, signal) {
  let after = 0;
  while (!signal.aborted) {
    try {
      const response = await request(`tasks/${id}/events?after=${after}`, { signal });
      for await (const message of messages(response)) {
        const fields = /^id: ?(\d+)\ndata: ?([^\n]*)$/.exec(message);
        if (!fields) continue;
        const event = JSON.parse(fields[2]);
        after = Number(fields[1]);
        show(event);
        if (event.type === "result") return;
      }
    } catch (error) {
      if (error instanceof Refusal) throw error;
    }
    await new Promise((resume) => setTimeout(resume, 1000));
  }
}

/** @param {Response} response */
async function* messages(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { done, value } = await reader.read();
    if (done) return;
    const parts = (rest + value).split("\n\n");
    rest = parts.pop() ?? "";
    yield* parts;
  }
}
