"""Whether a slide's stated size and scale can be believed. Neither is ever guessed."""

from polypath.slides.pyramid import UnreadableError

HEADER_MPP = 0.05, 10.0  # from beyond a 100X objective to a 1X one
GIVEN_MPP = 0.01, 100.0  # a user may also look at an overview
LONGEST_SIDE_PX = 2_000_000
LONGEST_SIDE_MM = 250  # the largest whole-mount glass is 200 mm long
_REMEDY = "Give the true µm/px with --mpp, or in the table's mpp column (20X is about 0.5, and 40X about 0.25)."


def choose_mpp(stated: tuple[float, float] | None, given: float | None, longest_side: int) -> float:
    """The pixel size to use: the user's if there is one, else the header's."""
    if given is not None and not GIVEN_MPP[0] <= given <= GIVEN_MPP[1]:
        raise UnreadableError(f"the given pixel size, {given:g} µm/px, is implausible. {_REMEDY}")
    mpp = _believe(stated) if given is None else float(given)
    if (millimetres := longest_side * mpp / 1000) > LONGEST_SIDE_MM:
        raise UnreadableError(
            f"{longest_side:,} px at {mpp:g} µm/px is {millimetres:,.0f} mm, "
            f"and no slide is longer than {LONGEST_SIDE_MM} mm. {_REMEDY}"
        )
    return mpp


def refuse_absurd_size(width: int, height: int) -> None:
    """Refuse a size that no scanner writes, before any memory is spent on it."""
    if not (0 < width <= LONGEST_SIDE_PX and 0 < height <= LONGEST_SIDE_PX):
        raise UnreadableError(
            f"its header claims {width:,} x {height:,} px, and a side may have 1 to {LONGEST_SIDE_PX:,}. "
            "The file is damaged: copy or export it again."
        )


def _believe(stated: tuple[float, float] | None) -> float:
    if stated is None:
        raise UnreadableError(f"its header gives no pixel size. {_REMEDY}")
    across, down = stated
    if not HEADER_MPP[0] <= across <= HEADER_MPP[1]:
        raise UnreadableError(f"its header's pixel size, {across:.4g} µm/px, is implausible. {_REMEDY}")
    if not 0.98 <= down / across <= 1.02:
        raise UnreadableError(f"its header's pixels are not square: {across:.4g} by {down:.4g} µm. {_REMEDY}")
    return (across + down) / 2
