"""All that a saved model records of itself, besides its weights."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from polypath.errors import ModelError
from polypath.features.vectors import FeatureSpace

FORMAT = 1


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Recipe(_Settings):
    """How a part becomes a sequence, and a sequence a text."""

    name: Literal["default", "paper"]
    scout: bool  # a summary of every patch in a few tokens, in place of a token a patch
    most_slides: int | None  # more than these are sampled
    beams: int  # how many texts the consensus is taken from; 1 is greedy decoding


RECIPES = {
    "default": Recipe(name="default", scout=True, most_slides=None, beams=6),
    "paper": Recipe(name="paper", scout=False, most_slides=50, beams=1),
}


def choose_recipe(name: str) -> Recipe:
    """Give the recipe of this name."""
    if name.lower() not in RECIPES:
        raise ModelError(f"There is no recipe '{name}'. Choose one of: {', '.join(RECIPES)}.")
    return RECIPES[name.lower()]


class Calibration(_Settings):
    """A logistic map from a draft's signals to the chance that it is right."""

    weights: tuple[float, ...]
    bias: float


class ModelSettings(_Settings):
    """What it takes to build the network again and to feed it as in training."""

    format: int = FORMAT
    language_model: str
    language_digest: str = ""  # of its weights; set once they are loaded
    space: FeatureSpace
    recipe: Recipe
    single_slide: bool = False
    seed: int = 0
    float32: bool = False  # trained and scored so, even where bfloat16 is faster
    most_tokens: int  # a text that runs longer is cut off
    words: tuple[str, ...] = ()  # what the scout looks for; each was written of several patients
    label_words: tuple[str, ...] = ()
    calibration: Calibration | None = None
    caution: str = ""  # a warning that goes with every draft
