"""Slides -> feature files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from polypath.cohort.parts import SlideSource
from polypath.features.store import is_feature_file
from polypath.features.vectors import EncoderSettings
from polypath.presets import choose_preset


@dataclass
class Embedded:
    """Each slide's feature file, or the reason why it has none."""

    files: dict[SlideSource, Path] = field(default_factory=dict)
    failures: dict[SlideSource, str] = field(default_factory=dict)


def choose_settings(
    sources: Iterable[SlideSource], folder: Path | None = None, preset: str | None = None, encoder: str | None = None
) -> EncoderSettings:
    """Choose the encoder."""
    return EncoderSettings(encoder=encoder or choose_preset(preset).encoder)


def ensure_features(
    sources: Iterable[SlideSource],
    settings: EncoderSettings | Callable[[], EncoderSettings],
    folder: Path | None = None,
) -> Embedded:
    """Give every slide's feature file."""
    embedded = Embedded()
    for source in sources:
        file = source.features or source.path
        if not is_feature_file(file):
            embedded.failures[source] = f"{file}: only feature files are read so far."
        elif not file.is_file():
            embedded.failures[source] = f"{file}: there is no such file."
        else:
            embedded.files[source] = file
    return embedded
