// A part's slides as a strip of thumbnails, and which of them the user has opened.

import { $, element, fill } from "./dom.js";
import { bind } from "./keys.js";

export class Strip extends EventTarget {
  #microscope;
  #part = 0;
  #names = [];
  #slide = 0;
  #opening = null;
  #seen = new Set(JSON.parse(sessionStorage.getItem(location.pathname)));

  constructor(microscope) {
    super();
    this.#microscope = microscope;
    microscope.addEventListener("shown", () => this.#markSeen());
    const step = (by) => () => this.open((this.#slide + by + this.#names.length) % this.#names.length);
    bind(
      "Previous, next slide",
      { A: step(-1), S: step(1), PageUp: step(-1), PageDown: step(1) },
      { caps: ["A", "S"] },
    );
  }

  /** How many of the part's slides have not been opened. */
  get unseen() {
    return this.#names.filter((_, slide) => !this.#seen.has(this.#url(slide))).length;
  }

  isAt(slide) {
    return slide === this.#slide;
  }

  /** Show a part's slides, and open the first. In a study their names are empty. */
  show(part, names) {
    [this.#part, this.#names, this.#opening] = [part, names, null];
    fill(
      $("#strip"),
      names.map((name, slide) => this.#thumbnail(name, slide)),
    );
    fill($("#caption"));
    if (names.length) this.open(0);
    else this.#microscope.open(this.#url(0)); // which clears the last part's slide, and says that there is none
  }

  /** Resolves once the slide is on screen, or has failed. */
  open(slide) {
    if (this.#opening && slide === this.#slide) return this.#opening;
    this.#slide = slide;
    const thumbnails = [...$("#strip").children];
    thumbnails.forEach((thumbnail, index) => (thumbnail.ariaCurrent = index === slide));
    thumbnails[slide].scrollIntoView({ block: "nearest" });
    const name = this.#names[slide];
    const place = element("b", {}, `Slide ${slide + 1} of ${this.#names.length}`);
    fill($("#caption"), place, name && element("span", {}, name));
    return (this.#opening = this.#microscope.open(this.#url(slide)));
  }

  #markSeen() {
    sessionStorage.setItem(location.pathname, JSON.stringify([...this.#seen.add(this.#url(this.#slide))]));
    $("#strip").children[this.#slide].classList.remove("unseen");
    this.dispatchEvent(new Event("seen"));
  }

  #url(slide) {
    return `parts/${this.#part}/slides/${slide}`;
  }

  #thumbnail(name, slide) {
    const url = this.#url(slide);
    const image = element("img", { loading: "lazy", alt: "", draggable: false, src: `${url}/thumbnail.jpg` });
    image.onerror = () => image.replaceWith(element("div.missing", {}, "No preview"));
    const kind = this.#seen.has(url) ? "button" : "button.unseen";
    const caption = name ? [element("b", {}, `${slide + 1}`), name] : `Slide ${slide + 1}`;
    return element(kind, { title: name, onclick: () => this.open(slide) }, image, element("span", {}, caption));
  }
}
