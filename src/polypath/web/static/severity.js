// The owner's panel: each part's severity, judged from its original text, and how far the raters are.

import { $, element, fill, keycap } from "./dom.js";
import { bind, bindDigits } from "./keys.js";
import { Outbox } from "./outbox.js";
import { Parts } from "./parts.js";

const SEVERITIES = {
  normal: "No pathological finding.",
  mild: "Inflammation, an adenoma, or another condition that is not cancer.",
  significant: "Carcinoma, dysplasia, or anything else that changes care at once.",
};

export function start(session, strip) {
  const outbox = new Outbox(session.key);
  session.parts.forEach((part, index) => outbox.restore(`parts/${index}`, part));
  const current = () => session.parts[parts.current];

  function set(severity) {
    current().severity = severity;
    outbox.save(`parts/${parts.current}`, "severity", severity);
    draw();
    parts.showProgress();
  }

  function choice([severity, meaning], index) {
    const properties = { ariaPressed: current().severity === severity, onclick: () => set(severity) };
    return element(
      "button.choice",
      properties,
      keycap(`${index + 1}`),
      element("b", {}, severity),
      element("span", {}, meaning),
    );
  }

  function raters() {
    const max = session.parts.length;
    const row = ({ name, done }) => [
      element("span", {}, name),
      element("progress", { max, value: done }),
      element("span.quiet", {}, `${done} of ${max}`),
    ];
    return element("div.raters", {}, session.raters.flatMap(row));
  }

  function draw() {
    const part = current();
    const body = [
      element("p.quiet", {}, `Case ${part.case}, part ${part.part}`),
      element("h1", {}, part.label || "No label"),
      element("h2", {}, "Original finding"),
      element("p.finding", {}, part.text),
      element("h2", {}, "Severity"),
      ...Object.entries(SEVERITIES).map(choice),
      element("h2", {}, "Parts that each rater has done"),
      raters(),
    ];
    const onward = element("button.primary", { onclick: () => parts.onward() }, "Next part", keycap("Enter"));
    const warning = element("span", {}, "Keep this link from the raters.");
    fill($("#panel"), element("div.body", {}, body), element("footer", {}, warning, onward));
  }

  bindDigits("Normal, mild, significant", 3, (digit) => set(Object.keys(SEVERITIES)[digit - 1]));
  bind("Clear the severity", { 0: () => set("") });
  bind("On to the next part with no severity", { Enter: () => parts.onward() });
  const parts = new Parts(session.parts, {
    isDone: (part) => Boolean(part.severity),
    show(index) {
      draw();
      strip.show(index, current().slides);
    },
  });
  parts.start();
}
