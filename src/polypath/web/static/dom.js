// Building the page. Strings only ever become text nodes, so a finding or a comment cannot become markup.

export const $ = (selector) => document.querySelector(selector);

/** Make an element from "tag.class.class", its properties, and its children. Empty children are left out. */
export function element(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat().filter(Boolean));
  return node;
}

export const keycap = (key) => element("kbd", {}, key);

export const counted = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export async function getJson(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url}: ${response.status}`);
  return response.json();
}
