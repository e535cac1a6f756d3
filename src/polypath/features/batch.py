"""`embed`: features for a cohort, a folder or loose slides, and a list of what failed."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from polypath import cluster
from polypath.cohort.cohort import read_cohort
from polypath.cohort.formats import write_rows
from polypath.cohort.parts import SlideSource
from polypath.cohort.tables import counted
from polypath.errors import FeatureError
from polypath.features.embedding import Embedded, choose_settings, ensure_features, needs_encoder
from polypath.features.reading import read_features
from polypath.features.store import Store
from polypath.files import StrPath, listed
from polypath.slides.discovery import find_slides

log = logging.getLogger(__name__)

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet")


def embed(
    slides: StrPath | Iterable[StrPath],
    features: StrPath | None = None,
    *,
    preset: str | None = None,
    encoder: str | None = None,
    mpp: float | None = None,
    int8: bool = False,
    shard: str | None = None,
    ray: str | None = None,
) -> Embedded:
    """Embed a cohort table, folders or slide files into the folder `features`, or else the default store.

    Slides that fail are in the result's `failures`, and in a file in the store. `mpp` stands for every slide that has
    none in its table. `shard` ("I/N") takes one share of the slides; `ray` is a cluster's address, or "local".
    """
    share = cluster.Shard.parse(shard or "0/1")
    folder = None if features is None else Path(features)
    store = Store(folder)
    if store.folder.exists() and not store.folder.is_dir():
        raise FeatureError(f"{store.folder} is a file. Give --features the name of a folder.")
    sources = _sources(listed(slides), mpp)
    settings = cache(lambda: choose_settings(sources, folder, preset, encoder, int8))  # from all, so that shards agree
    embedded = ensure_features(share.of(sources), settings, folder, ray)
    if encoded := [source.path for source in embedded.files if needs_encoder(source)]:
        store.record(encoded, settings(), replace=True)
    _check_given_files(embedded)
    ready = counted(len(embedded.files), "slide")
    log.info("Features are ready for %s, %d of them new, in %s.", ready, embedded.new, store.folder)
    _list_failures(embedded, store.folder / f"failures{f'-{share.index}-of-{share.count}' if shard else ''}.csv")
    return embedded


def _sources(named: list[Path], mpp: float | None) -> list[SlideSource]:
    tables = [path for path in named if path.suffix.lower() in TABLE_SUFFIXES]
    sources = [source for table in tables for part in read_cohort(table) for source in part.slides]
    sources += map(SlideSource, find_slides(path for path in named if path.suffix.lower() not in TABLE_SUFFIXES))
    return list(dict.fromkeys(source if source.mpp else replace(source, mpp=mpp) for source in sources))


def _check_given_files(embedded: Embedded) -> None:
    for source in [source for source in embedded.files if not needs_encoder(source)]:
        try:
            read_features(embedded.files[source])
        except FeatureError as error:
            del embedded.files[source]
            embedded.failures[source] = str(error)


def _list_failures(embedded: Embedded, file: Path) -> None:
    with suppress(OSError):  # the caller has them all the same
        if embedded.failures:
            write_rows(file, ["slide", "reason"], [[str(s.path), why] for s, why in embedded.failures.items()])
            log.info("Slides that failed are listed in %s.", file)
        else:
            file.unlink(missing_ok=True)
