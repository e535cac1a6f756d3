"""A study's one SQLite file. No other module knows its tables."""

import os
import secrets
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from polypath.cohort.parts import Part, SlideSource
from polypath.cohort.tables import listing
from polypath.errors import StudyError
from polypath.files import StrPath, atomic

VERSION = 1
ORIGINAL = "original"  # the method of the report's own text
OWNER = "owner"  # the name beside the link that sets severities
SEVERITIES = ("normal", "mild", "significant")
_APPLICATION_ID = int.from_bytes(b"PPth")

# The default rollback journal keeps the study in one file, also on a network drive.
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE owner (secret TEXT NOT NULL);
CREATE TABLE raters (name TEXT PRIMARY KEY, secret TEXT NOT NULL UNIQUE);
CREATE TABLE parts (
    id INTEGER PRIMARY KEY, "case" TEXT NOT NULL, part TEXT NOT NULL, label TEXT NOT NULL, severity TEXT NOT NULL
);
CREATE TABLE slides (
    part_id INTEGER REFERENCES parts, position INTEGER,
    relative_path TEXT NOT NULL, absolute_path TEXT NOT NULL, bytes INTEGER, mpp REAL,
    PRIMARY KEY (part_id, position)
);
CREATE TABLE texts (
    part_id INTEGER REFERENCES parts, method TEXT, text TEXT NOT NULL, shown TEXT NOT NULL,
    PRIMARY KEY (part_id, method)
);
CREATE TABLE ratings (
    rater TEXT REFERENCES raters, part_position INTEGER, text_position INTEGER,
    part_id INTEGER NOT NULL REFERENCES parts, shown TEXT NOT NULL,
    score INTEGER CHECK (score BETWEEN 1 AND 5),
    need_more_information INTEGER NOT NULL DEFAULT 0, comment TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (rater, part_position, text_position), UNIQUE (rater, part_id, shown)
);
"""


@dataclass(frozen=True, slots=True)
class SampledPart:
    """A part of a new study, with each method's text as written and as raters see it. Both are empty if declined."""

    part: Part
    severity: str
    texts: Mapping[str, str]
    shown: Mapping[str, str]


Order = Sequence[tuple[int, Sequence[str]]]
"""One rater's parts in turn: each one's index in the sample, and its shown texts in turn."""


def write_study(path: Path, sample: Sequence[SampledPart], orders: Mapping[str, Order]) -> None:
    """Write a study with no ratings yet, and a new secret for its owner and for each rater."""
    with atomic(path) as scratch:
        scratch.touch(mode=0o600)  # it holds the secret links
        with closing(sqlite3.connect(scratch)) as db, db:
            db.executescript(_SCHEMA)
            db.execute("INSERT INTO owner VALUES (?)", [secrets.token_hex(16)])
            for part_id, sampled in enumerate(sample):
                _insert_part(db, part_id, sampled, path.resolve().parent)
            for rater, order in orders.items():
                _insert_rater(db, rater, order)


def _insert_part(db: sqlite3.Connection, part_id: int, sampled: SampledPart, folder: Path) -> None:
    part = sampled.part
    db.execute("INSERT INTO parts VALUES (?,?,?,?,?)", [part_id, part.case, part.part, part.label, sampled.severity])
    for position, slide in enumerate(part.slides):
        path = slide.path.parent.resolve() / slide.path.name
        relative = Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path
        row = [part_id, position, relative.as_posix(), str(path), _size(path), slide.mpp]
        db.execute("INSERT INTO slides VALUES (?,?,?,?,?,?)", row)
    texts = [(part_id, method, text, sampled.shown[method]) for method, text in sampled.texts.items()]
    db.executemany("INSERT INTO texts VALUES (?,?,?,?)", texts)


def _insert_rater(db: sqlite3.Connection, rater: str, order: Order) -> None:
    db.execute("INSERT INTO raters VALUES (?,?)", [rater, secrets.token_hex(16)])
    db.executemany(
        "INSERT INTO ratings (rater, part_position, text_position, part_id, shown) VALUES (?,?,?,?,?)",
        [(rater, i, j, part_id, text) for i, (part_id, texts) in enumerate(order) for j, text in enumerate(texts)],
    )


def _size(path: Path) -> int | None:
    """The size of a slide's file, or of the largest in a DICOM slide's folder."""
    files = path.iterdir() if path.is_dir() else [path]
    return max((file.stat().st_size for file in files if file.is_file()), default=None)


class Study:
    """A study on disk. Each call is a transaction of its own, so threads and processes can share it."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path).resolve()
        if not self.path.is_file():
            raise StudyError(f"{path} is not a file. Name the file that `polypath study create` wrote.")
        [(application, version)] = self._rows("SELECT * FROM pragma_application_id, pragma_user_version")
        if application != _APPLICATION_ID:
            raise StudyError(f"{path} is not a reader study. Name the file that `polypath study create` wrote.")
        if version > VERSION:
            raise StudyError(f"{path} has format version {version}, and this PolyPath reads {VERSION}. Upgrade it.")

    def owner_secret(self) -> str:
        """The secret in the owner's link."""
        return str(self._rows("SELECT secret FROM owner")[0]["secret"])

    def rater_secrets(self) -> dict[str, str]:
        """The secret in each rater's link, by name."""
        return {row["name"]: row["secret"] for row in self._rows("SELECT * FROM raters ORDER BY rowid")}

    def slides(self) -> list[list[SlideSource]]:
        """Each part's slides: where they are now if they moved with the study, else where they were."""
        parts: dict[int, list[SlideSource]] = {}
        lost = []
        for row in self._rows("SELECT * FROM slides ORDER BY part_id, position"):
            places = [self.path.parent / row["relative_path"], Path(row["absolute_path"])]
            # The size tells a slide from another of the same name, which raters must never be shown in its place.
            found = [place for place in places if row["bytes"] in (None, _size(place))]
            if found:
                parts.setdefault(row["part_id"], []).append(SlideSource(found[0], row["mpp"]))
            else:
                lost.append(os.path.normpath(places[0]))
        if lost:
            remedy = "Put them back, or move the study together with its slides"
            raise StudyError(listing(f"{self.path}: these slides are missing or were replaced. {remedy}:", lost))
        return list(parts.values())

    def parts(self) -> list[dict[str, Any]]:
        """Each part's case, part, label, severity and original text, in the order of `slides`."""
        query = """SELECT "case", part, label, severity, text FROM parts JOIN texts ON part_id = id
                   WHERE method = ? ORDER BY id"""
        return [dict(row) for row in self._rows(query, ORIGINAL)]

    def ratings_of(self, rater: str) -> list[dict[str, Any]]:
        """One rater's texts and answers, in that rater's order."""
        query = """SELECT part_id, label, shown, score, need_more_information, comment
                   FROM ratings JOIN parts ON id = part_id WHERE rater = ? ORDER BY part_position, text_position"""
        return [dict(row) for row in self._rows(query, rater)]

    def rate(self, rater: str, part_position: int, text_position: int, answers: Mapping[str, object]) -> bool:
        """Change some of a rating's score, need_more_information and comment. False if there is no such text."""
        fields = [field for field in ("score", "need_more_information", "comment") if field in answers]
        return self._update(
            f"""UPDATE ratings SET {", ".join(f"{field} = ?" for field in fields)}
                WHERE rater = ? AND part_position = ? AND text_position = ?""",
            *(answers[field] for field in fields),
            *(rater, part_position, text_position),
        )

    def set_severity(self, part_id: int, severity: str) -> bool:
        """Change a part's severity. False if there is no such part."""
        return self._update("UPDATE parts SET severity = ? WHERE id = ?", severity, part_id)

    def table(self) -> pd.DataFrame:
        """Every rating, with the sources of the texts; see `read_ratings`."""
        query = """
            SELECT name AS rater, "case", part, texts.method, score,
                   coalesce(need_more_information, 0) AS need_more_information, coalesce(comment, '') AS comment,
                   severity, texts.text, original.text AS reference, texts.shown = '' AS declined
            FROM raters JOIN parts JOIN texts ON texts.part_id = id
            JOIN texts AS original ON original.part_id = id AND original.method = ?
            LEFT JOIN ratings ON rater = name AND ratings.part_id = id AND ratings.shown = texts.shown
            ORDER BY raters.rowid, id, texts.rowid"""
        frame = pd.DataFrame([dict(row) for row in self._rows(query, ORIGINAL)])
        return frame.astype({"score": "Int64", "need_more_information": bool, "declined": bool})

    def _rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._transaction() as db:
            return db.execute(query, values).fetchall()

    def _update(self, query: str, *values: object) -> bool:
        with self._transaction() as db:
            return db.execute(query, values).rowcount == 1

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            # mode=rw, or SQLite would answer a study that was moved away by starting an empty one.
            # Not `as_uri`, which gives a network drive's server a place that SQLite refuses.
            with closing(sqlite3.connect(f"file:{quote(bytes(self.path))}?mode=rw", uri=True, timeout=10)) as db, db:
                db.execute("PRAGMA synchronous = EXTRA")  # with less, a power cut can undo the last commit
                db.row_factory = sqlite3.Row
                yield db
        except sqlite3.Error as error:
            remedy = "Check that it is a file from `polypath study create`, on a disk that can be written."
            raise StudyError(f"{self.path}: {error}. {remedy}") from error


def read_ratings(study: StrPath) -> pd.DataFrame:
    """Read a study's ratings: one row for each rater, part and method, whether or not it has been rated yet.

    The columns are `rater, case, part, method, score, need_more_information, comment, severity, text, reference,
    declined`. The report's own text has the method "original". `score` is missing where the rater gave none, and
    where the method declined, since raters then see no text.
    """
    return Study(study).table()
