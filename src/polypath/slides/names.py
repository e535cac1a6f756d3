"""Names that tell slides apart, for pages and for files made from them."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path


def short_names(slides: Iterable[Path]) -> dict[Path, str]:
    """Name each slide by its file, and by just enough of its folders to tell it from others of that name."""
    namesakes: dict[str, dict[Path, Path]] = defaultdict(dict)
    for slide in slides:
        whole = Path(os.path.abspath(slide))  # noqa: PTH100 - a link keeps the name that its user knows
        namesakes[whole.name.casefold()][slide] = whole
    names = {}
    for group in namesakes.values():
        shared = len(os.path.commonprefix([whole.parent.parts for whole in group.values()]))  # noqa: RUF071
        for slide, whole in group.items():
            names[slide] = "/".join(filter(None, (name.strip(":/\\") for name in whole.parts[shared:])))
    return names
