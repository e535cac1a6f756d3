"""What a TIFF's description and tags say of its pictures and their scale."""

import re
from typing import NamedTuple
from xml.etree import ElementTree

from tifffile import RESUNIT, TiffPage

Mpp = tuple[float, float]  # across and down

# Greek mu and the micro sign look alike, and both are in use.
_MICRONS = {"nm": 1e-3, "\u00b5m": 1.0, "\u03bcm": 1.0, "um": 1.0, "micron": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
_RESOLUTION_MICRONS = {
    RESUNIT.INCH: 25_400,
    RESUNIT.CENTIMETER: 10_000,
    RESUNIT.MILLIMETER: 1000,
    RESUNIT.MICROMETER: 1,
}


class OmeImage(NamedTuple):
    """One picture of an OME-TIFF file."""

    size: tuple[int, int]
    mpp: Mpp | None
    is_photograph: bool  # of the label or of the whole glass


def ome_images(first: TiffPage) -> list[OmeImage]:
    """The pictures that the file's first page lists; none, if it is not OME-TIFF."""
    if not first.is_ome:
        return []
    images = []
    for image in ElementTree.fromstring(first.description).iterfind("{*}Image"):
        is_photograph = bool(re.fullmatch(r"(label|macro|overview|thumbnail)( image)?", image.get("Name", "").lower()))
        for pixels in image.iterfind("{*}Pixels"):
            across, down = (
                float(pixels.get(name, 0)) * _MICRONS.get(pixels.get(f"{name}Unit", "um"), 0)
                for name in ("PhysicalSizeX", "PhysicalSizeY")
            )
            size = int(pixels.attrib["SizeX"]), int(pixels.attrib["SizeY"])
            images.append(OmeImage(size, (across, down or across) if across else None, is_photograph))
    return images


def stated_mpp(first: TiffPage, base: TiffPage) -> Mpp | None:
    """The base's pixel size. The description comes first, since resolution tags are often a writer's default."""
    if aperio := re.search(r"\|\s*MPP\s*=\s*(-?\d*[.,]?\d+(?:[eE][-+]?\d+)?)", first.description):
        return (float(aperio[1].replace(",", ".")),) * 2
    for image in ome_images(first):
        if image.mpp and image.size == (base.imagewidth, base.imagelength):
            return image.mpp
    microns: float | None = _RESOLUTION_MICRONS.get(RESUNIT(base.resolutionunit))
    if first.is_imagej and (unit := re.search(r"^unit=(.+)$", first.description, re.MULTILINE)):
        microns = _MICRONS.get(unit[1].replace("\\u00B5", "u"))
    across, down = (base.tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution"))
    if not (microns and all(across) and all(down)):
        return None
    return microns * across[1] / across[0], microns * down[1] / down[0]
