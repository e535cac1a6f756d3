"""Joining the predictions of shards that were all given one output file, as the jobs of a Slurm array are."""

import logging
from pathlib import Path

import pandas as pd
from filelock import FileLock

from polypath.cluster import Shard
from polypath.cohort.tables import read_table, write_table
from polypath.evaluation.predictions import save

log = logging.getLogger(__name__)


def save_shard(table: pd.DataFrame, out: Path, shard: Shard, run: str) -> None:
    """Add a shard's rows to `out`, which then holds every finished shard of the same `run`, in the cohort's order."""
    folder = out.with_name(f".{out.name}.shards") / f"{run}-{shard.count}"
    write_table(table, folder / f"{shard.index}.csv")
    with FileLock(folder.parent / "lock"):
        tables = {int(path.stem): read_table(path, ["case", "prediction"]) for path in folder.glob("[0-9]*.csv")}
        for index, rows in tables.items():
            rows.index = index + shard.count * pd.RangeIndex(len(rows))
        filled = [rows for rows in tables.values() if len(rows)] or [table]
        log.info("%s holds %d of the %d shards.", out, len(tables), shard.count)
        save(pd.concat(filled).sort_index(), out)
