// The rater's panel: a part's texts, each with its score, "need more information" and comment.

import { $, counted, element, fill, keycap } from "./dom.js";
import { bind, bindDigits } from "./keys.js";
import { Outbox } from "./outbox.js";
import { Parts } from "./parts.js";
import { NEED_MORE, RUBRIC } from "./rubric.js";

const isAnswered = (text) => Boolean(text.score || text.need_more_information || text.comment.trim());
const isDone = (part) => part.texts.every(isAnswered);
const addressOf = (part, text) => `parts/${part}/texts/${text}`;

export function start(session, strip) {
  new RatingPanel(session, strip);
}

class RatingPanel {
  #session;
  #strip;
  #outbox;
  #parts;
  #cards = [];
  #active = 0;
  #body = element("div.body");
  #footer = element("footer");

  constructor(session, strip) {
    [this.#session, this.#strip, this.#outbox] = [session, strip, new Outbox(session.key)];
    session.parts.forEach((part, i) => part.texts.forEach((text, j) => this.#outbox.restore(addressOf(i, j), text)));
    this.#bindKeys();
    this.#parts = new Parts(session.parts, { isDone, show: (index) => this.#show(index) });
    fill($("#panel"), this.#body, shortRubric(), this.#footer);
    fill($("#instructions"), instructions());
    strip.addEventListener("seen", () => this.#refresh());
    this.#parts.start();
    if (!session.parts.some((part) => part.texts.some(isAnswered))) $("#help").showModal();
  }

  get #part() {
    return this.#session.parts[this.#parts.current];
  }

  #bindKeys() {
    const card = () => this.#cards[this.#active];
    bindDigits("Score the marked text, and mark the next", 5, (score) => {
      card().change("score", score);
      this.#activate(this.#active + 1);
    });
    const clear = () => card().change("score", null);
    bind("Clear its score", { 0: clear, Delete: clear, Backspace: clear }, { caps: ["0"] });
    bind("Need more information", { M: () => card().toggleNeed() });
    bind("Comment; Enter ends it", { C: () => card().editComment() });
    const step = (by) => () => this.#activate(this.#active + by);
    bind("Previous, next text", { K: step(-1), J: step(1) });
    bind("On to the next unfinished part", { Enter: () => this.#onward() });
  }

  #show(index) {
    const part = this.#part;
    this.#cards = part.texts.map((text, position) => {
      const save = (field, value) => {
        this.#outbox.save(addressOf(index, position), field, value);
        this.#refresh();
      };
      return new Card(text, position, this.#session.longest_comment, save, () => this.#activate(position));
    });
    const label = element("h1", {}, part.label || "No label");
    fill(
      this.#body,
      label,
      this.#cards.map((card) => card.node),
    ).scrollTop = 0;
    this.#strip.show(index, part.slides);
    this.#activate(
      Math.max(
        part.texts.findIndex((text) => !isAnswered(text)),
        0,
      ),
    );
    this.#refresh();
  }

  #activate(position) {
    if (!this.#cards[position]) return;
    this.#active = position;
    this.#cards.forEach((card, index) => (card.node.ariaCurrent = index === position));
    this.#cards[position].node.scrollIntoView({ block: "nearest" });
  }

  #onward() {
    if (isDone(this.#part)) this.#parts.onward();
    else this.#activate(this.#part.texts.findIndex((text) => !isAnswered(text)));
  }

  #refresh() {
    const left = this.#part.texts.filter((text) => !isAnswered(text)).length;
    const unseen = this.#strip.unseen;
    const isFinished = this.#session.parts.every(isDone);
    fill(
      this.#footer,
      element(
        "span",
        {},
        left ? `${counted(left, "text")} to rate` : "Every text is rated",
        unseen > 0 && element("span.caution", {}, `${counted(unseen, "slide")} not opened yet`),
      ),
      element(
        "button.primary",
        { disabled: left > 0, onclick: () => this.#onward() },
        isFinished ? "Finish" : "Next part",
        keycap("Enter"),
      ),
    );
    this.#parts.showProgress();
  }
}

class Card {
  constructor(text, position, maxLength, save, activate) {
    [this.text, this.save] = [text, save];
    // A score is set, never toggled, and the second click of a pair is dropped: a double click is one answer.
    const once = (act) => (event) => event.detail < 2 && act();
    this.scores = RUBRIC.map(({ name }, index) =>
      element("button.score", { title: name, onclick: once(() => this.change("score", index + 1)) }, `${index + 1}`),
    );
    this.clear = element("button.clear", { ariaLabel: "Clear the score", title: "Clear the score (0)" }, "×");
    this.clear.onclick = () => this.change("score", null);
    this.need = element("button.need", { title: "Need more information (M)" }, "Need info");
    this.need.onclick = once(() => this.toggleNeed());
    this.opener = element("button", { title: "Comment (C)", onclick: () => this.editComment() }, "Comment");
    this.comment = element("textarea", { value: text.comment, maxLength, rows: 1, ariaLabel: "Comment" });
    this.comment.spellcheck = false; // some browsers send the text away to check it
    this.comment.oninput = () => this.change("comment", this.comment.value.toWellFormed());
    this.comment.onblur = () => setTimeout(() => this.#refresh(), 300); // not while a click is under way below it
    this.comment.onkeydown = (event) => this.#endComment(event);
    this.note = element("p.caution", {}, "No score: this part will be left out of the results.");
    this.node = element(
      "section.card",
      { ariaLabel: `Text ${position + 1}`, onclick: activate },
      element("p.text", {}, text.text),
      element("div.answers", {}, this.scores, this.clear, this.need, this.opener),
      this.comment,
      this.note,
    );
    this.node.addEventListener("focusin", activate);
    this.#refresh();
  }

  change(field, value) {
    this.text[field] = value;
    this.#refresh();
    this.save(field, value);
  }

  toggleNeed() {
    this.change("need_more_information", !this.text.need_more_information);
  }

  editComment() {
    this.comment.hidden = false;
    this.comment.focus();
  }

  #endComment(event) {
    if (event.isComposing || !(event.key === "Escape" || (event.key === "Enter" && !event.shiftKey))) return;
    event.preventDefault();
    this.comment.blur();
  }

  #refresh() {
    const { score, need_more_information: need, comment } = this.text;
    this.scores.forEach((button, index) => (button.ariaPressed = index + 1 === score));
    this.clear.disabled = !score;
    this.need.ariaPressed = need;
    this.comment.placeholder = need ? "What would you need?" : "Comment";
    this.comment.hidden = !(need || comment || document.activeElement === this.comment);
    this.note.hidden = Boolean(score) || !isAnswered(this.text);
  }
}

function shortRubric() {
  const lines = RUBRIC.map(({ name, meaning }, index) =>
    element("li", { title: meaning }, keycap(`${index + 1}`), element("span", {}, name, element("small", {}, meaning))),
  );
  return element("details.rubric", { open: true }, element("summary", {}, "Scores"), element("ol", {}, lines));
}

function instructions() {
  const row = (key, name, meaning) =>
    element("div", {}, element("dt", {}, keycap(key)), element("dd", {}, element("b", {}, `${name}. `), meaning));
  return [
    element("h2", {}, "How to rate"),
    element(
      "p",
      {},
      "Look at every slide of a part, then score each text on its own against what you saw. The texts are in random " +
        "order and in one letter case, to hide who or what wrote them. Answers are saved as you give them.",
    ),
    element(
      "dl.meanings",
      {},
      RUBRIC.map(({ name, meaning }, index) => row(`${index + 1}`, name, meaning)),
      row("M", "Need more information", NEED_MORE),
    ),
  ];
}
