// The slide on screen: zoom, pan, navigator, scale bar and objectives.

import { $, element, fill, getJson, keycap } from "./dom.js";
import { bind } from "./keys.js";
import { download, tileSource } from "./tiles.js";

const OBJECTIVES = { Q: 2, W: 10, E: 20, R: 40 };
const MPP_AT_1X = 10; // by the scanners' convention: 20X is 0.5 µm a pixel
const HIGHEST = 80;
const RETRY_MS = 4000;

export class Microscope extends EventTarget {
  #url = null;
  #geometry = null; // null while no slide is open
  #places = new Map(); // where the user left each slide
  #boxes = [];
  #visit = new AbortController(); // aborted on leaving a slide, so that a slow answer for it is dropped
  #retry = null;

  #viewer = OpenSeadragon({
    element: $("#slide"),
    drawer: "canvas",
    showNavigationControl: false,
    keyboardNavEnabled: false, // its keys work only while the slide has the focus
    showNavigator: true,
    navigatorElement: $("#navigator"),
    navigatorAutoFade: false,
    navigatorBackground: "#fff",
    navigatorDisplayRegionColor: "#0f766e",
    animationTime: matchMedia("(prefers-reduced-motion)").matches ? 0 : 0.5,
    springStiffness: 8,
    zoomPerScroll: 1.35,
    minScrollDeltaTime: 20,
    gestureSettingsMouse: { clickToZoom: false, dblClickToZoom: true },
    preserveImageSizeOnResize: true,
    visibilityRatio: 0.2,
    minPixelRatio: 0.5, // never enlarge a coarser level where a finer one exists
    maxTilesPerFrame: 4,
    imageLoaderLimit: 5, // a browser opens six connections, and one stays free for ratings
    maxImageCacheCount: 400,
    timeout: 600_000, // tiles.js gives up first
  });
  #viewport = this.#viewer.viewport;

  constructor() {
    super();
    this.#addControls();
    for (const event of ["viewport-change", "after-resize"]) this.#viewer.addHandler(event, () => this.#showScale());
  }

  /** Show the slide at `url`, as the user left it. Sends "shown" once it is on screen. */
  async open(url) {
    const viewport = this.#viewport;
    this.#visit.abort();
    const left = (this.#visit = new AbortController()).signal;
    if (this.#geometry) this.#places.set(this.#url, [viewport.getCenter(), viewport.getZoom(), viewport.getRotation()]);
    [this.#url, this.#geometry] = [url, null];
    this.#viewer.close(); // at once: the last slide must never stand beside another part's texts
    this.#report(null);
    this.#setState("opening");
    const geometry = await getJson(url).catch(() => null);
    if (left.aborted) return;
    if (geometry) return this.#load(geometry, left);
    this.#setState("failed");
    this.#report("This slide could not be opened.", `${url}/thumbnail.jpg`);
  }

  /** Outline squares of the open slide, given in level-0 pixels, and fly to the `chosen` one. */
  outline(boxes, chosen) {
    this.#boxes = boxes.map((box) => ({ ...box, url: this.#url, isChosen: box === chosen }));
    this.#drawBoxes();
    if (!chosen || !this.#geometry) return;
    const margin = chosen.size * 0.2;
    this.#viewport.fitBounds(this.#rectangle(chosen.x - margin, chosen.y - margin, chosen.size + 2 * margin));
  }

  #load(geometry, left) {
    const onFailure = (tile) => this.#report("The hatched areas could not be loaded.", tile);
    return new Promise((resolve) => {
      const success = ({ item }) => {
        if (left.aborted) this.#viewer.world.removeItem(item);
        else this.#arrange(geometry, item);
        resolve();
      };
      this.#viewer.addTiledImage({ tileSource: tileSource(this.#url, geometry, left, onFailure), success });
    });
  }

  #arrange(geometry, image) {
    this.#geometry = geometry;
    this.#setState("loading");
    image.addHandler("fully-loaded-change", (event) => this.#setState(event.fullyLoaded ? "loaded" : "loading"));
    const [center, zoom, rotation = 0] = this.#places.get(this.#url) ?? [];
    this.#viewport.setRotation(rotation, true);
    if (center) this.#viewport.zoomTo(zoom, null, true).panTo(center, true);
    else this.#fit(true);
    this.#drawBoxes();
    this.#showScale();
    this.dispatchEvent(new Event("shown"));
  }

  #drawBoxes() {
    this.#viewer.clearOverlays();
    for (const box of this.#boxes.filter(({ url }) => this.#geometry && url === this.#url)) {
      const outline = element(box.isChosen ? "div.outline.chosen" : "div.outline");
      this.#viewer.addOverlay({ element: outline, location: this.#rectangle(box.x, box.y, box.size) });
    }
  }

  #addControls() {
    const viewport = this.#viewport;
    const whenOpen = (act) => () => this.#geometry && act();
    const zoom = (factor) => whenOpen(() => viewport.zoomBy(factor).applyConstraints());
    const pan = (x, y) =>
      whenOpen(() => {
        const { x: width, y: height } = viewport.getContainerSize();
        viewport.panBy(viewport.deltaPointsFromPixels(new OpenSeadragon.Point(x * width, y * height)));
        viewport.applyConstraints();
      });
    const fit = whenOpen(() => this.#fit());
    const turn = whenOpen(() => viewport.setRotation(viewport.getRotation() + 90));
    const objectives = Object.fromEntries(
      Object.entries(OBJECTIVES).map(([key, power]) => [key, whenOpen(() => viewport.zoomTo(this.#zoomAt(power)))]),
    );
    const button = (name, key, onclick) => element("button", { onclick, name }, name, keycap(key));
    fill(
      $("#objectives"),
      element("output", { ariaLive: "off" }),
      button("Fit", "F", fit),
      Object.entries(objectives).map(([key, act]) => button(`${OBJECTIVES[key]}X`, key, act)),
      button("Turn", "T", turn),
    );
    bind("2X, 10X, 20X, 40X", objectives);
    bind("Fit the slide; turn it", { F: fit, T: turn });
    bind(
      "Zoom (or scroll)",
      { "+": zoom(1.5), "=": zoom(1.5), "-": zoom(1 / 1.5) },
      { caps: ["+", "-"], repeats: true },
    );
    const arrows = { ArrowLeft: pan(-0.2, 0), ArrowUp: pan(0, -0.2), ArrowDown: pan(0, 0.2), ArrowRight: pan(0.2, 0) };
    bind("Move (or drag)", arrows, { caps: ["←", "↑", "↓", "→"], repeats: true });
  }

  #fit(immediately = false) {
    const [x, y, right, bottom] = this.#geometry.scanned;
    const [width, height] = [right - x, bottom - y];
    const margin = Math.max(width, height) * 0.02;
    const box = this.#rectangle(x - margin, y - margin, width + 2 * margin, height + 2 * margin);
    this.#viewport.fitBounds(box, immediately);
  }

  // OpenSeadragon's unit is the slide's width, and a zoom of 1 fits that to the window's.
  #rectangle(x, y, width, height = width) {
    return new OpenSeadragon.Rect(x, y, width, height).times(1 / this.#geometry.width);
  }

  #zoomAt(power) {
    const { width, mpp } = this.#geometry;
    return (width * mpp * power) / MPP_AT_1X / this.#viewport.getContainerSize().x;
  }

  #showScale() {
    if (!this.#geometry) return;
    const viewport = this.#viewport;
    viewport.minZoomLevel = Math.min(viewport.getHomeZoom() / 2, this.#zoomAt(OBJECTIVES.Q));
    viewport.maxZoomLevel = Math.max(viewport.getHomeZoom(), this.#zoomAt(HIGHEST));
    const power = viewport.getZoom(true) / this.#zoomAt(1);
    const name = `${Number(power.toPrecision(2))}X`;
    const scannedAt = MPP_AT_1X / this.#geometry.mpp;
    const note =
      power > scannedAt * 1.2 && element("small", { title: `Scanned at ${Math.round(scannedAt)}X` }, "digital");
    fill($("#objectives output"), name, note);
    for (const button of $("#objectives").querySelectorAll("button")) button.ariaCurrent = button.name === name;

    const umPerPixel = MPP_AT_1X / power;
    const longest = umPerPixel * 140;
    const um = [5, 2, 1].map((step) => step * 10 ** Math.floor(Math.log10(longest))).find((each) => each <= longest);
    fill($("#scale span"), um >= 1000 ? `${um / 1000} mm` : `${um} µm`);
    $("#scale div").style.width = `${um / umPerPixel}px`;
  }

  #setState(state) {
    $("main").dataset.state = state;
  }

  /** Say what is wrong, or with null that nothing is, and open the slide again once `picture` can be had. */
  #report(problem, picture) {
    const left = this.#visit.signal;
    const reopen = () => left.aborted || this.open(this.#url);
    const probe = async () => {
      if (await download(picture, left)) reopen();
      else if (!left.aborted) this.#report(problem, picture);
    };
    clearTimeout(this.#retry);
    $("#trouble").hidden = !problem;
    if (!problem) return;
    if ($("#trouble").firstChild?.textContent !== problem)
      fill($("#trouble"), problem, element("button", {}, "Try again"));
    $("#trouble button").onclick = reopen;
    this.#retry = setTimeout(probe, RETRY_MS);
  }
}
