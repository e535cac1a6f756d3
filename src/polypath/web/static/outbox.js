// Changes on their way to the server. Each waits in the browser's storage until the server says that it is on
// disk, so it outlives a reload, a lost connection and a killed server. Nothing else can make the page say "Saved".

import { $, counted, fill } from "./dom.js";

const RETRY_MS = 1500;
const PATIENCE_MS = 20_000;

export class Outbox {
  #prefix;
  #waiting = new Map(); // "address field" -> the latest value
  #isSending = false;
  #isFailing = false;

  /** `key` keeps apart the raters and studies that share a browser. */
  constructor(key) {
    this.#prefix = `${key} `;
    for (const name of Object.keys(localStorage).filter((name) => name.startsWith(this.#prefix))) {
      this.#waiting.set(name.slice(this.#prefix.length), JSON.parse(localStorage.getItem(name)));
    }
    addEventListener("beforeunload", (event) => this.#waiting.size && event.preventDefault());
    if (this.#waiting.size) this.#send();
  }

  /** Lay the changes that an earlier visit could not send over what the server has for `address`. */
  restore(address, record) {
    for (const field of Object.keys(record)) {
      if (this.#waiting.has(`${address} ${field}`)) record[field] = this.#waiting.get(`${address} ${field}`);
    }
  }

  save(address, field, value) {
    this.#waiting.set(`${address} ${field}`, value);
    this.#send();
    localStorage.setItem(`${this.#prefix}${address} ${field}`, JSON.stringify(value));
  }

  // One request at a time, so that an older value cannot overtake a newer one.
  async #send() {
    this.#show();
    if (this.#isSending) return;
    this.#isSending = true;
    while (this.#waiting.size) {
      const [[name, value]] = this.#waiting;
      this.#isFailing = !(await deliver(...name.split(" "), value));
      if (this.#waiting.get(name) === value) {
        this.#waiting.delete(name);
        if (this.#isFailing)
          this.#waiting.set(name, value); // to the back, so that it blocks no other
        else localStorage.removeItem(this.#prefix + name);
      }
      this.#show();
      if (this.#isFailing) await new Promise((resume) => setTimeout(resume, RETRY_MS));
    }
    this.#isSending = false;
  }

  #show() {
    const state = !this.#waiting.size ? "saved" : this.#isFailing ? "failing" : "saving";
    const failing = `Not saved: ${counted(this.#waiting.size, "change")} kept in this browser. Trying again…`;
    $("#saved").dataset.state = state;
    fill($("#saved"), { saved: "Saved", saving: "Saving…", failing }[state]);
  }
}

async function deliver(address, field, value) {
  try {
    const response = await fetch(address, {
      method: "PATCH",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ [field]: value }),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    return (await response.json()).saved === true; // a proxy's sign-in page is a 200 too
  } catch {
    return false;
  }
}
