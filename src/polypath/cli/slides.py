"""`polypath inspect`."""

import dataclasses
import json
from pathlib import Path
from typing import Annotated

import typer

from polypath.errors import SlideError


def inspect(
    slides: Annotated[list[Path], typer.Argument(help="Slide files, or folders of them.", readable=False)],
    mpp: Annotated[float | None, typer.Option(help="Microns a pixel, in place of what the header says.")] = None,
    overlay: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Draw the kept patches here.")] = None,
    regions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="QuPath GeoJSON for one slide, in place of tissue detection.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """Show each slide's scale and how many patches of tissue it has."""
    from polypath.slides import inspection

    found = inspection.inspect(slides, mpp, overlay, regions)
    if as_json:
        print(json.dumps([dataclasses.asdict(each) for each in found], default=str, indent=2))
    else:
        for each in found:
            if not each.error:
                patches = f"{each.patches:,} {'patch' if each.patches == 1 else 'patches'}"
                drawn = f", drawn in {each.overlay}" if each.overlay else ""
                print(f"{each.slide}: {each.width:,} x {each.height:,} px at {each.mpp:.4g} µm/px, {patches}{drawn}")
    if errors := [each.error for each in found if each.error]:
        heading = [f"{len(errors)} of {len(found)} slides cannot be used:"] if len(found) > 1 else []
        raise SlideError("\n  ".join(heading + errors))
