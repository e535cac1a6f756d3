// The viewer's panel: a model's finding, whose statements lead to their evidence.

import { $, counted, element, fill, keycap } from "./dom.js";
import { bind, bindDigits } from "./keys.js";
import { Parts } from "./parts.js";

const percent = (share) => `${Math.min(Math.round(share * 100), 99)}%`; // rounding must not make it certain

export function start(session, strip, microscope) {
  let shown = null; // the statement and the patch on screen
  const statements = () => session.parts[parts.current].statements ?? [];

  /** Fly to a statement's best patch, or to its next one if it is on screen already. */
  async function fly(statement, rank = shown?.statement === statement ? shown.rank + 1 : 0) {
    const evidence = statements()[statement]?.evidence;
    if (!evidence?.length) return;
    const target = mark({ statement, rank: rank % evidence.length });
    const patch = evidence[target.rank];
    await strip.open(patch.slide);
    if (shown !== target || !strip.isAt(patch.slide)) return;
    microscope.outline(
      evidence.filter(({ slide }) => slide === patch.slide),
      patch,
    );
  }

  function mark(target) {
    microscope.outline([]);
    document.querySelectorAll(".statement").forEach((card, statement) => {
      const isShown = statement === target?.statement;
      card.ariaCurrent = isShown;
      card.querySelectorAll(".patch").forEach((patch, rank) => (patch.ariaCurrent = isShown && rank === target.rank));
    });
    return (shown = target);
  }

  const parts = new Parts(session.parts, {
    show(index) {
      const part = session.parts[index];
      if (part.notice)
        fill($("#panel"), element("div.body", {}, draft(part, index, fly)), element("footer.notice", {}, part.notice));
      mark(null);
      strip.show(index, part.slides);
    },
  });
  if (session.parts.some((part) => part.statements?.length)) {
    bindDigits("A statement's evidence; again for more", 9, (digit) => fly(digit - 1));
    bind("Hide the outlines", { Escape: () => mark(null) }, { caps: ["Esc"] });
  }
  parts.start();
}

function draft(part, index, fly) {
  const names = [
    part.case && `Case ${part.case}`,
    part.part && `Part ${part.part}`,
    counted(part.slides.length, "slide"),
  ];
  const alternative = ({ finding, probability }) =>
    element("p.alternative", {}, element("span", {}, finding), element("span.quiet", {}, percent(probability)));
  const section = (title, items) => (items.length ? [element("h2", {}, title), ...items] : []);
  const statement = (each, number) => statementCard(each, number, index, fly);
  const heading = [
    element("p.quiet", {}, names.filter(Boolean).join(" · ")),
    element("h1", {}, part.label || "No label"),
    ...part.warnings.map((warning) => element("p.warning", {}, warning)),
  ];
  if (part.finding === null) {
    return [...heading, element("h2", {}, "No finding: the model declined"), element("p.warning", {}, part.reason)];
  }
  return [
    ...heading,
    element("h2", {}, "Draft finding"),
    element("p.finding", {}, part.finding),
    part.confidence !== null && element("p.quiet", {}, `Confidence ${percent(part.confidence)}`),
    ...section("Also considered", part.alternatives.map(alternative)),
    ...section("Evidence", part.statements.map(statement)),
  ];
}

function statementCard({ text, evidence }, number, part, fly) {
  if (!evidence.length) {
    return element("div.card.statement", {}, element("p.text", {}, text), element("p.quiet", {}, "No place to show."));
  }
  const patch = ({ slide }, rank) =>
    element(
      "button.patch",
      { onclick: () => fly(number, rank) },
      element("img", { alt: "", draggable: false, src: `parts/${part}/statements/${number}/${rank}.jpg` }),
      `Slide ${slide + 1}`,
    );
  return element(
    "div.card.statement",
    {},
    element(
      "button.claim",
      { onclick: () => fly(number) },
      element("p.text", {}, text),
      number < 9 && keycap(`${number + 1}`),
    ),
    element("div.patches", {}, evidence.map(patch)),
  );
}
