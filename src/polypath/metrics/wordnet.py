"""Finding WordNet, and running nltk's METEOR on it. The only module that touches nltk."""

import io
import logging
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import nltk
from nltk.corpus.reader.wordnet import WordNetCorpusReader
from nltk.stem.porter import PorterStemmer
from nltk.translate.meteor_score import single_meteor_score

log = logging.getLogger(__name__)

SYSTEM_FOLDERS = (Path("/usr/share/wordnet"), Path("/usr/share/wordnet-3.0/dict"))
_DOWNLOAD_SECONDS = 20
_LEXICOGRAPHER_FILES = 45


class _Synonyms(WordNetCorpusReader):  # type: ignore[misc]
    """WordNet without the parts that METEOR never consults, which system packages leave out."""

    def open(self, file: str) -> Any:
        if file == "lexnames":
            return io.StringIO("".join(f"{number} unnamed 0\n" for number in range(_LEXICOGRAPHER_FILES)))
        return super().open(file)

    def map_wn(self, version: str = "wordnet") -> None:
        return None


@cache
def load_wordnet() -> Any:
    """Give nltk's reader of WordNet: its own copy, else the system's, else one download; or None."""
    root = _from_nltk() or _from_system() or _download()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that other languages are missing
        return None if root is None else _Synonyms(root, None)


@cache
def load_meteor() -> Callable[[Sequence[str], Sequence[str]], float] | None:
    """Give METEOR as a function of the reference's words and the text's, or None if WordNet cannot be had."""
    reader = load_wordnet()
    if reader is None:
        return None
    # Reports repeat a small vocabulary, so looking each word up once is most of the speed.
    remembered = lru_cache(maxsize=1 << 16)
    stemmer = SimpleNamespace(stem=remembered(PorterStemmer().stem))
    return partial(single_meteor_score, stemmer=stemmer, wordnet=SimpleNamespace(synsets=remembered(reader.synsets)))


def _from_nltk() -> Any:
    for name in ("corpora/wordnet", "corpora/wordnet.zip/wordnet/"):
        try:
            return nltk.data.find(name)
        except LookupError:
            continue
    return None


def _from_system() -> str | None:
    for folder in SYSTEM_FOLDERS:
        if (folder / "data.noun").is_file():
            nltk.data.path.append(str(folder))  # nltk reads only folders that are registered with it
            return str(folder)
    return None


def _download() -> Any:
    log.info("Downloading WordNet (11 MB) for METEOR.")
    # nltk's downloader has no time limit, and a firewall that drops packets would hold it for minutes.
    attempt = threading.Thread(target=partial(nltk.download, "wordnet", quiet=True), daemon=True)
    attempt.start()
    attempt.join(_DOWNLOAD_SECONDS)
    return None if attempt.is_alive() else _from_nltk()
