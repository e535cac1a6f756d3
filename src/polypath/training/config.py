"""The settings of a training run that a user may change."""

import math
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from polypath.errors import ModelError
from polypath.files import StrPath

FEWEST_STEPS = 150  # a small cohort needs more passes than a large one


class TrainingConfig(BaseModel):
    """The keys of a `--config` file."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    language_model: str | None = None  # a hub id or a folder, in place of the preset's
    encoder: str | None = None
    epochs: float = Field(4, gt=0)
    steps: int | None = Field(None, ge=1)  # in place of epochs
    batch_size: int = Field(16, ge=1)  # parts a step, for each process
    learning_rate: float | None = Field(None, gt=0)  # by default, from the language model's width
    validations: int = Field(3, ge=1)  # how many checkpoints are scored
    validation_parts: int = Field(200, ge=1)  # on how many parts at most
    float32: bool = False  # even where bfloat16 is faster
    seed: int = Field(0, ge=0)
    caution: str = ""  # a warning for every draft of the model

    def total_steps(self, parts: int, processes: int) -> int:
        """Count the steps for a cohort with this many training parts."""
        return self.steps or max(FEWEST_STEPS, math.ceil(self.epochs * parts / (self.batch_size * processes)))


def read_config(config: StrPath | Mapping[str, Any] | None) -> TrainingConfig:
    """Read a TOML file or a mapping, and refuse keys that mean nothing."""
    if config is None or isinstance(config, Mapping):
        return _checked(config or {}, "The training settings", Path())
    try:
        return _checked(tomllib.loads(Path(config).read_text(encoding="utf-8-sig")), str(config), Path(config).parent)
    except OSError as error:
        raise ModelError(f"{config} cannot be read ({error.strerror}). Name a TOML file of settings.") from error
    except ValueError as error:
        raise ModelError(f"{config} is not TOML in UTF-8 ({error}). Write one setting a line: epochs = 3") from error


def _checked(values: Mapping[str, Any], name: str, base: Path) -> TrainingConfig:
    models = {key: _located(values[key], base) for key in ("language_model", "encoder") if key in values}
    try:
        return TrainingConfig.model_validate({**values, **models})
    except ValidationError as error:
        problems = "; ".join(f"{problem['loc'][0]}: {problem['msg'].lower()}" for problem in error.errors())
        raise ModelError(f"{name}: {problems}. The keys are {', '.join(TrainingConfig.model_fields)}.") from error


def _located(model: object, base: Path) -> object:
    """Give a folder, which counts from `base`, as an absolute path, and a hub id as it is."""
    if not isinstance(model, str | os.PathLike):
        return model
    folder = base / Path(model).expanduser()
    return str(folder.resolve()) if folder.is_dir() else os.fspath(model)
