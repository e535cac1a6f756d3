// The keyboard. Every key is listed in the help as it is bound, so the two cannot disagree.

import { $, element, keycap } from "./dom.js";

const actions = new Map();

/** Bind {key: action}. `caps` are the keys as the help shows them; `repeats` lets a held key act again. */
export function bind(description, keys, { caps = Object.keys(keys), repeats = false } = {}) {
  for (const [key, act] of Object.entries(keys)) actions.set(key.toLowerCase(), { act, repeats });
  $("#keys").append(element("div", {}, element("dt", {}, caps.map(keycap)), element("dd", {}, description)));
}

/** Bind the digits from 1 to `last`. */
export function bindDigits(description, last, act) {
  const digits = Array.from({ length: last }, (_, index) => [index + 1, () => act(index + 1)]);
  bind(description, Object.fromEntries(digits), { caps: [`1 to ${last}`] });
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("textarea") || $("dialog[open]")) return;
  // By position where the layout gives no digit or Latin letter, as on French and Russian keyboards.
  const byPosition = event.code.replace(/^(Digit|Key)/, "");
  const isLatinOrSign = /^[a-z+=?-]/i.test(event.key);
  const action = actions.get((isLatinOrSign ? event.key : byPosition).toLowerCase());
  // Enter still presses a button that was reached with Tab.
  if (!action || (event.key === "Enter" && event.target.matches("button, summary"))) return;
  event.preventDefault();
  if (!event.repeat || action.repeats) action.act();
});

// A click leaves the keyboard with the page, not with the button, or the next Enter would press that button again.
addEventListener("mousedown", (event) => {
  if (!event.target.closest("button, summary")) return;
  event.preventDefault();
  document.activeElement.blur();
});
