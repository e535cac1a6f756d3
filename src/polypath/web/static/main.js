// Start the page. The link decides which panel stands beside the slides.

import { $, fill, getJson } from "./dom.js";
import { bind } from "./keys.js";
import { Microscope } from "./microscope.js";
import { start as rate } from "./rate.js";
import { start as severity } from "./severity.js";
import { Strip } from "./strip.js";
import { start as view } from "./view.js";

try {
  const session = await getJson("session");
  // Settled first, since OpenSeadragon fits a slide to the room that it measured at its start.
  $("#panel").hidden = session.mode === "view" && !session.parts[0].notice;
  const microscope = new Microscope();
  fill($("#name"), session.name);
  ({ rate, severity, view })[session.mode](session, new Strip(microscope), microscope);
} catch (error) {
  fill(
    $("#trouble"),
    "The page could not start. Reload it; it needs the server, and permission to store site data.",
  ).hidden = false;
  throw error;
}

$("#show-help").onclick = () => $("#help").showModal();
bind("This help", { "?": $("#show-help").onclick });
for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();
