"""Making sure that every slide has fresh features."""

import logging
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from polypath import cluster
from polypath.cohort.parts import SlideSource
from polypath.features.embedder import Embedder, Outcome
from polypath.features.encoder import pin
from polypath.features.reading import is_feature_file
from polypath.features.store import Store
from polypath.features.vectors import EncoderSettings
from polypath.hub import cached_folder
from polypath.presets import choose_preset
from polypath.progress import progress

log = logging.getLogger(__name__)


@dataclass
class Embedded:
    """Each slide's feature file, or the reason why it has none."""

    files: dict[SlideSource, Path] = field(default_factory=dict)
    failures: dict[SlideSource, str] = field(default_factory=dict)
    new: int = 0  # how many of the files this run made


def needs_encoder(source: SlideSource) -> bool:
    """Whether a slide comes as pixels alone."""
    return source.features is None and not is_feature_file(source.path)


def choose_settings(
    sources: Iterable[SlideSource],
    folder: Path | None = None,
    preset: str | None = None,
    encoder: str | None = None,
    int8: bool = False,
) -> EncoderSettings:
    """Take the encoder that is named, else the one that the store records, else the one that suits this machine."""
    first = next(filter(needs_encoder, sources), None)
    record = Store(folder).recorded(first.path) if first else None
    named = choose_preset(preset).encoder if preset else None
    named = encoder or named
    if record and not named:
        log.info("Using the encoder %s, as earlier features did.", record)
        return record.model_copy(update={"int8": int8 or record.int8})
    if record and named == record.encoder and not cached_folder(named):  # a moved store needs no download to be read
        return record.model_copy(update={"int8": int8})
    settings = EncoderSettings(encoder=named or choose_preset().encoder, int8=int8)
    return pin(settings) if first else settings


def ensure_features(
    sources: Iterable[SlideSource],
    settings: EncoderSettings | Callable[[], EncoderSettings],
    folder: Path | None = None,
    ray: str | None = None,
) -> Embedded:
    """Embed the slides whose features are missing or stale, here or on a Ray cluster; feature files pass through.

    A bad slide never stops the others. `settings` is called only if some slide comes as pixels.
    """
    embedded, slides = Embedded(), []
    for source in dict.fromkeys(sources):
        if needs_encoder(source):
            slides.append(source)
        elif (file := source.features or source.path).is_file():
            embedded.files[source] = file
        else:
            embedded.failures[source] = f"{file}: there is no such file. Check the path."
    if slides:
        _embed(slides, pin(settings() if callable(settings) else settings), Store(folder), ray, embedded)
    return embedded


def _embed(
    slides: Sequence[SlideSource], settings: EncoderSettings, store: Store, ray: str | None, embedded: Embedded
) -> None:
    outcomes = _on_cluster(slides, settings, store, ray) if ray else Embedder(settings, store).run(slides)
    stale, recorded = set(), set()
    with closing(outcomes), progress("Embedding slides", len(slides)) as advance:
        for outcome in outcomes:
            advance(1)
            if outcome.file is None:
                embedded.failures[outcome.source] = outcome.failure
                continue
            embedded.files[outcome.source] = outcome.file
            embedded.new += outcome.is_new
            stale.add(outcome.superseded)
            if outcome.source.path.parent not in recorded:  # at once, so that a killed run resumes with this encoder
                recorded.add(outcome.source.path.parent)
                store.record([outcome.source.path], settings, replace=False)
    wanted = {file.name for file in embedded.files.values()}  # a copy of the old slide may still be in the cohort
    for file in stale:
        if file and file.name not in wanted:
            with suppress(OSError):
                file.unlink()


def _on_cluster(
    slides: Sequence[SlideSource], settings: EncoderSettings, store: Store, address: str
) -> Generator[Outcome, None, None]:
    """Workers have another working directory, so they are given absolute paths."""
    sent = [replace(s, path=s.path.absolute(), regions=s.regions and s.regions.absolute()) for s in slides]
    given = defaultdict(list)
    for absolute, source in zip(sent, slides, strict=True):
        given[absolute].append(source)
    worker = partial(Embedder, settings, Store(store.folder.absolute()))
    for outcome in cluster.run_on_ray(address, worker, list(given)):
        yield from (replace(outcome, source=source) for source in given[outcome.source])
