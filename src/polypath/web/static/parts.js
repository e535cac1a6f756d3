// Moving between parts, and the progress through them. The address keeps the place across a reload.

import { $, element, fill } from "./dom.js";
import { bind } from "./keys.js";

export class Parts {
  current = -1;
  #parts;
  #options;

  /** `show(index)` draws a part. A study also gives `isDone(part)`. */
  constructor(parts, options) {
    [this.#parts, this.#options] = [parts, options];
    const step = (by) => () => this.go(this.current + by);
    $("#previous-part").onclick = step(-1);
    $("#next-part").onclick = step(1);
    $("#all-parts").onclick = () => this.list();
    $("#parts").hidden = parts.length < 2;
    if (parts.length < 2) return;
    bind("Previous, next part", { P: step(-1), N: step(1) });
    bind("List all parts", { L: () => this.list() });
  }

  /** Open the part that the address names, else the first with work left. */
  start() {
    const named = Number(location.hash.slice(1)) - 1;
    this.go(this.#parts[named] ? named : (this.#left()[0] ?? 0));
  }

  go(index) {
    if (!this.#parts[index] || index === this.current) return;
    this.current = index;
    history.replaceState(null, "", `#${index + 1}`);
    fill($("#all-parts"), `Part ${index + 1} of ${this.#parts.length}`);
    $("#previous-part").disabled = index === 0;
    $("#next-part").disabled = index === this.#parts.length - 1;
    this.#options.show(index);
    this.showProgress();
  }

  /** Go to the next part with work left; if there is none, to the list. */
  onward() {
    const left = this.#left().filter((index) => index !== this.current);
    if (left.length) this.go(left.find((index) => index > this.current) ?? left[0]);
    else this.list();
  }

  showProgress() {
    if (!this.#options.isDone) return;
    const [max, value] = [this.#parts.length, this.#parts.length - this.#left().length];
    Object.assign($("#progress progress"), { max, value });
    fill($("#progress span"), `${value} of ${max} done`);
    $("#progress").hidden = false;
  }

  list() {
    const { isDone } = this.#options;
    const entry = (part, index) =>
      element(
        isDone?.(part) ? "button.done" : "button",
        { ariaCurrent: index === this.current, onclick: () => ($("#index").close(), this.go(index)) },
        element("b", {}, `${index + 1}`),
        element("span", {}, part.label || "No label"),
      );
    const isFinished = isDone && !this.#left().length;
    fill(
      $("#index-body"),
      element("h2", {}, isFinished ? "Every part is done. Thank you." : "All parts"),
      isDone && element("p.quiet", {}, "You can open any part and revise it."),
      element("div.entries", {}, this.#parts.map(entry)),
    );
    $("#index").showModal();
    (isFinished ? $("#index [data-close]") : $("#index [aria-current=true]")).focus();
  }

  #left() {
    const { isDone = () => true } = this.#options;
    return this.#parts.flatMap((part, index) => (isDone(part) ? [] : [index]));
  }
}
