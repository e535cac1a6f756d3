"""The names of the methods, and what each is. Imports nothing heavy, so that the command line can list them."""

from collections.abc import Iterable

from polypath.errors import PolyPathError

METHODS = {
    "polypath": "The multi-slide model with the default recipe: it reads all the slides of a part at once.",
    "polypath-paper": "The multi-slide model with the paper's recipe.",
    "ss-random": "The single-slide model on one slide, picked with a seed.",
    "ss-llm": "The single-slide model on every slide; a general language model picks one of the texts.",
    "ss-merge": "The single-slide model on every slide; a general language model merges the texts.",
    "ss-severe": "The single-slide model on every slide; a rule picks the text with the most severe diagnosis.",
    "zero-shot": "An untuned multimodal model on an evenly spread sample of the patches.",
    "retrieval": "Control: the consensus of the 25 nearest training parts of the same tissue.",
    "label-only": "Control: the consensus of the training parts with the same label. It sees no slide.",
    "shuffled": "Control: the multi-slide model on the slides of another patient.",
}
MULTI_SLIDE = ("polypath", "polypath-paper")
SINGLE_SLIDE = ("ss-random", "ss-llm", "ss-merge", "ss-severe")
CONTROLS = ("retrieval", "label-only", "shuffled")
NEED_LABEL = ("label-only", "zero-shot")
ZERO_SHOT_PATCHES = 125  # as in MedGemma's own notebook
WRITES_LABEL = "+label"  # ends the name of a method that was not given the label, and wrote it too


def known_method(name: str) -> str:
    """Give a method's name as it is spelled here, or refuse it."""
    spelled = name.strip().lower().replace("_", "-")
    if spelled not in METHODS:
        raise PolyPathError(f"There is no method '{name}'. Choose one of: {', '.join(METHODS)}.")
    return spelled


def family(name: str) -> str:
    """Give the method that made some predictions, whether or not it was given the label."""
    return name.removesuffix(WRITES_LABEL)


def in_order(names: Iterable[str]) -> list[str]:
    """Order methods as tables show them: ours, then other systems as they came, then baselines and controls."""
    rank = {name: float(number) for number, name in enumerate(METHODS)}
    others = len(MULTI_SLIDE) - 0.5
    return sorted(dict.fromkeys(names), key=lambda name: (name != family(name), rank.get(family(name), others)))
