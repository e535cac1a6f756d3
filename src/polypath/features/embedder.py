"""The pipeline from slides to feature files, on one machine."""

import threading
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from polypath.cohort.parts import SlideSource
from polypath.errors import FeatureError, ModelError, PolyPathError, SlideError
from polypath.features.crops import crops_a_side
from polypath.features.encoder import ENCODING_VERSION, Encoder, load_encoder
from polypath.features.layout import Stamp, write_features
from polypath.features.store import Entry, Store
from polypath.features.vectors import EncoderSettings
from polypath.hardware import cores
from polypath.slides.patches import GRID_VERSION, PATCH_PX, PATCH_UM, find_patches, read_patch
from polypath.slides.slide import COLOUR, Slide, open_slide

CORES_A_SEARCH = 4  # finding tissue takes the most memory, so few slides do it at once


@dataclass(frozen=True)
class Outcome:
    """What became of one slide."""

    source: SlideSource
    file: Path | None = None
    failure: str = ""
    is_new: bool = False
    superseded: Path | None = None  # the slide's earlier, stale file


class Embedder:
    """Embeds slides with one encoder, which is loaded when the first slide needs it.

    Each core takes the next few patches, of whichever open slide, decodes them and encodes them. So decoding overlaps
    encoding, no core waits at the end of a slide, and memory holds only the patches in hand.
    """

    def __init__(self, settings: EncoderSettings, store: Store) -> None:
        self._settings, self._store = settings, store
        self._searches = threading.Semaphore(max(cores() // CORES_A_SEARCH, 1))
        self._loading = threading.Lock()
        self._loaded: Encoder | ModelError | None = None

    def __call__(self, sources: Iterable[SlideSource]) -> list[Outcome]:
        """Embed a batch of slides, as a worker in a cluster does."""
        return list(self.run(sources))

    def run(self, sources: Iterable[SlideSource]) -> Generator[Outcome, None, None]:
        """Give each slide's outcome, in order. Only a fault that is no slide's own, such as a full disk, is raised."""
        open_slides = 2 + cores() // 2
        slides, patches = ThreadPoolExecutor(open_slides), ThreadPoolExecutor(cores())
        pending: deque[Future[Outcome]] = deque()
        try:
            for source in sources:
                pending.append(slides.submit(self._outcome, source, patches))
                if len(pending) > 8 * open_slides:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:  # on Ctrl-C, stop after the patches in hand
            slides.shutdown(wait=False, cancel_futures=True)
            patches.shutdown(cancel_futures=True)
            slides.shutdown()

    def _outcome(self, source: SlideSource, pool: ThreadPoolExecutor) -> Outcome:
        try:
            entry = self._store.entry(source, self._settings)
        except OSError as error:
            name, cause = error.filename or source.path, (error.strerror or "cannot be read").lower()
            return Outcome(source, failure=f"{name}: {cause}. Check the path, and access to it.")
        try:
            made = None if entry.is_ready() else self._embed(source, entry, pool)
        except ModelError:
            raise
        except PolyPathError as error:
            return Outcome(source, failure=str(error))
        if made:
            self._write(entry, *made)
        return Outcome(source, entry.file, is_new=bool(made), superseded=entry.confirm())

    def _embed(
        self, source: SlideSource, entry: Entry, pool: ThreadPoolExecutor
    ) -> tuple[NDArray[np.float32], NDArray[np.int64], Stamp]:
        with open_slide(source.path, source.mpp) as slide:
            with self._searches:
                coords = find_patches(slide, source.regions).coords
            encoder = self._encoder()
            vectors = _encode(slide, coords, encoder, pool)
        if not np.isfinite(vectors).all():
            raise FeatureError(f"{source.path}: {self._settings.encoder} gives NaN for it. Try another encoder.")
        if entry.slide_has_changed():
            raise SlideError(f"{source.path}: it changed while it was read. Embed it again once it is whole.")
        return vectors, coords, self._stamp(source, entry, slide.mpp, encoder)

    def _encoder(self) -> Encoder:
        with self._loading:
            try:
                self._loaded = self._loaded or load_encoder(self._settings)
            except ModelError as error:
                self._loaded = error  # so that the waiting slides do not each try again
        if isinstance(self._loaded, ModelError):
            raise self._loaded
        return self._loaded

    def _stamp(self, source: SlideSource, entry: Entry, mpp: float, encoder: Encoder) -> Stamp:
        return Stamp(
            key=entry.key,
            settings=self._settings,
            grid_version=GRID_VERSION,
            encoding_version=ENCODING_VERSION,
            patch_um=PATCH_UM,
            patch_px=PATCH_PX,
            crop_px=encoder.crop_px,
            crops=crops_a_side(encoder.crop_px) ** 2,
            colour=COLOUR,
            mpp=mpp,
            mpp_given=source.mpp is not None,
            regions_given=source.regions is not None,
            runtime=encoder.runtime,
        )

    def _write(self, entry: Entry, vectors: NDArray[np.float32], coords: NDArray[np.int64], stamp: Stamp) -> None:
        try:
            write_features(entry.file, vectors, coords, stamp)
        except OSError as error:
            raise FeatureError(
                f"Cannot write features to {self._store.folder}: {(error.strerror or str(error)).lower()}. "
                "Mend that, or give --features another folder, and run again: finished slides are kept."
            ) from error


def _encode(slide: Slide, coords: NDArray[np.int64], encoder: Encoder, pool: ThreadPoolExecutor) -> NDArray[np.float32]:
    def encode(start: int) -> NDArray[np.float32]:
        return encoder.encode([read_patch(slide, x, y) for x, y in coords[start : start + encoder.batch].tolist()])

    batches = [pool.submit(encode, start) for start in range(0, len(coords), encoder.batch)]
    try:
        return np.concatenate([np.empty((0, encoder.width), np.float32), *(batch.result() for batch in batches)])
    finally:  # no thread may be reading the slide when it closes
        wait([batch for batch in batches if not batch.cancel()])
