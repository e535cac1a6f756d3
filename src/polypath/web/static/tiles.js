// A slide's tiles. One that keeps failing is drawn as a mark: OpenSeadragon alone would leave a blurred
// enlargement in its place, which looks like tissue.

const PAUSES_MS = [0, 300, 1200]; // before each try
const PATIENCE_MS = 60_000;

/** `left` is aborted when the user leaves the slide, which frees the connections for the next one. */
export function tileSource(url, geometry, left, onFailure) {
  const { width, height, levels, tile } = geometry;
  return {
    width,
    height,
    tileSize: tile,
    minLevel: 0,
    maxLevel: levels - 1,
    getTileUrl: (level, column, row) => `${url}/${levels - 1 - level}/${column}/${row}.jpg`,
    hasTransparency: () => false,
    async downloadTileStart(job) {
      const image = await retried(job.src, left);
      if (image) return job.finish(image, null, "imageBitmap");
      if (!left.aborted) onFailure(job.src);
      job.finish(mark(job.tile.sourceBounds), null, "context2d");
    },
    downloadTileAbort() {},
  };
}

/** The picture at `url`, or null. */
export async function download(url, left) {
  try {
    const response = await fetch(url, { signal: AbortSignal.any([left, AbortSignal.timeout(PATIENCE_MS)]) });
    return response.ok ? await createImageBitmap(await response.blob()) : null;
  } catch {
    return null;
  }
}

async function retried(url, left) {
  for (const pause of PAUSES_MS) {
    if (pause) await new Promise((resume) => setTimeout(resume, pause));
    const image = await download(url, left);
    if (image || left.aborted) return image;
  }
  return null;
}

function mark(size) {
  const [width, height] = [Math.ceil(size.width), Math.ceil(size.height)];
  const context = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
  Object.assign(context, { fillStyle: "#4a515c", strokeStyle: "#5c6470", lineWidth: 12 });
  context.fillRect(0, 0, width, height);
  for (let x = -height; x < width + 32; x += 32) {
    context.moveTo(x - 16, height + 16);
    context.lineTo(x + height + 16, -16);
  }
  context.stroke();
  Object.assign(context, { fillStyle: "#fff", font: "600 30px system-ui", textAlign: "center" });
  context.fillText("Not loaded", width / 2, height / 2 + 10);
  return context;
}
