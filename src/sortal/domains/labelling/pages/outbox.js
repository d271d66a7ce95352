// Changes on their way to the server. They go one at a time and in order, and each stays here
// until the server has answered that it is on disk. Sending one twice does no harm.

import { call } from "../web/shared.js";

const RETRY_MS = 3000;

/** As `call`, with a failure in words that say what to do. */
export async function ask(path, body) {
  try {
    return await call(path, body);
  } catch (error) {
    if (error instanceof TypeError) throw new Error("The server does not answer. Is sortal label still running?");
    if (error instanceof SyntaxError) throw new Error("The server failed. Its terminal says why.");
    throw error;
  }
}

export class Outbox {
  waiting = [];
  failure = "";
  #isSending = false;
  #timer = 0;

  constructor(onSaved, onChange) {
    Object.assign(this, { onSaved, onChange });
    addEventListener("beforeunload", (event) => this.waiting.length && event.preventDefault());
  }

  add(path, body) {
    this.waiting.push({ path, body });
    this.onChange();
    this.send();
  }

  async send() {
    if (this.#isSending) return;
    clearTimeout(this.#timer);
    this.#isSending = true;
    while (this.waiting.length) {
      const change = this.waiting[0];
      let reply;
      try {
        reply = await ask(change.path, change.body);
      } catch (error) {
        this.failure = this.waiting.length ? error.message : "";
        this.#timer = setTimeout(() => this.send(), RETRY_MS);
        break;
      }
      this.waiting = this.waiting.filter((one) => one !== change);
      this.failure = "";
      this.onSaved(change.body.picture, reply);
    }
    this.#isSending = false;
    this.onChange();
  }

  /** Gives up the stroke that fails, so that it does not hold up the others. */
  discard() {
    const id = this.waiting[0]?.body.id;
    this.waiting = this.waiting.filter((one) => one.body.id !== id);
    if (!this.waiting.length) this.failure = "";
    this.onChange();
    this.send();
  }

  /** A picture's strokes as they will be once all is saved. */
  applied(picture, saved) {
    let strokes = saved;
    for (const { path, body } of this.waiting.filter((one) => one.body.picture === picture)) {
      if (path === "undo") {
        strokes = strokes.map((one) => (one.id === body.id && one.state !== "dropped" ? { ...one, state: body.state } : one));
      } else if (!strokes.some((one) => one.id === body.id)) {
        strokes = [...strokes.filter((one) => one.state === "done"), { ...body, state: "done" }];
      }
    }
    return strokes;
  }
}
