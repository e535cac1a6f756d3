"""The errors that a user can mend. Each message names the file, the cause and the remedy."""


class PolyPathError(Exception):
    """The root of every error that PolyPath raises on purpose."""


class SlideError(PolyPathError):
    """A slide cannot be read, or cannot be trusted."""


class TableError(PolyPathError):
    """A table cannot be read, or contradicts itself."""


class FeatureError(PolyPathError):
    """A feature file is damaged, or does not fit the model."""


class MixedFeaturesError(FeatureError):
    """Features come from another encoder, or another scale, than those that they must go with."""


class ModelError(PolyPathError):
    """A model cannot be loaded, trained, or run on this input."""


class StudyError(PolyPathError):
    """A reader study cannot be created, opened or analysed."""


def first_line(error: BaseException) -> str:
    """Give what a library's error says, without the advice and traces that follow it."""
    return str(error).strip().partition("\n")[0].rstrip(".: ")
