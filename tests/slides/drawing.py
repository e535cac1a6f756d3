"""Small slides, drawn and written in the ways that scanners write them."""

import struct

import cv2
import imagecodecs
import numpy as np
import pydicom
import tifffile

GLASS, PINK, PURPLE = (242, 242, 242), (225, 150, 195), (140, 90, 170)
SECRET = "Patient-Name-Marker"


def blank(width, height, colour=GLASS):
    return np.full((height, width, 3), colour, np.uint8)


def stain(picture, where, colour=PINK, grain=10, cell=1):
    """Lay tissue on a picture: a colour whose depth varies from one cell of pixels to the next."""
    height, width = picture.shape[:2]
    depth = np.random.default_rng(0).normal(0, grain, (height // cell + 1, width // cell + 1)).astype(np.float32)
    depth = cv2.resize(depth, (width, height))
    picture[where] = (depth[where][..., None] + colour).clip(0, 255)
    return picture


def section(width=1000, height=700):
    """Tissue with detail at every scale, and a corner of glass."""
    picture = stain(blank(width, height), np.s_[height // 8 :, width // 8 :], grain=25, cell=6)
    return stain(picture, np.s_[height // 2 :, width // 2 :], PURPLE, grain=25, cell=6)


def reduced(picture, factor):
    height, width = (side // factor for side in picture.shape[:2])
    return cv2.resize(picture[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA)


def difference(first, second):
    assert first.shape == second.shape
    return cv2.absdiff(first, second).mean()


def aperio(mpp):
    return f"Aperio Image Library v12\nscan|AppMag = 20|Patient = {SECRET}" + (f"|MPP = {mpp}" if mpp else "")


def write_svs(path, picture, mpp=1.0, factors=(1, 4), label=None, **options):
    options = {"compression": "jpeg", "tile": (128, 128), "photometric": "rgb", "metadata": None} | options
    path.parent.mkdir(parents=True, exist_ok=True)
    with tifffile.TiffWriter(path) as writer:
        for factor in factors:
            writer.write(reduced(picture, factor), description=aperio(mpp), **options)
        if label is not None:
            writer.write(label, description="Aperio Image Library v12\nlabel", metadata=None, subfiletype=1)
    return path


def tiles_of(picture, side=128):
    padded = np.pad(picture, ((0, side), (0, side), (0, 0)), "edge")
    for y in range(0, picture.shape[0], side):
        for x in range(0, picture.shape[1], side):
            yield padded[y : y + side, x : x + side].copy()


def write_encoded(path, levels, mpp=1.0, side=128, tags=None):
    """Write levels of (width, height, encoded tiles, JPEG tables), then overwrite tags on each."""
    with tifffile.TiffWriter(path, bigtiff=True) as writer:
        for width, height, tiles, tables in levels:
            layout = {"shape": (height, width, 3), "dtype": "uint8", "tile": (side, side), "photometric": "ycbcr"}
            writer.write(
                iter(tiles), **layout, compression="jpeg", jpegtables=tables, description=aperio(mpp), metadata=None
            )
    return overwrite(path, **tags or {})


def overwrite(path, **tags):
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        for page in tiff.pages:
            for name, value in tags.items():
                page.tags[name].overwrite(value, **({"dtype": 4} if name.startswith("Image") else {}))
    return path


def abbreviated(tile, quality, colours):
    """A JPEG tile as Aperio writes it, with nothing that names its colour space, and the tables that it leaves out."""
    data = bytes(imagecodecs.jpeg8_encode(tile, quality, colorspace="RGB", outcolorspace=colours, optimize=False))
    stream, tables, at = b"\xff\xd8", b"\xff\xd8", 2
    while True:
        kind, length = struct.unpack_from(">xBH", data, at)
        segment = bytearray(data[at : at + 2 + length])
        at += 2 + length
        if kind in (0xDB, 0xC4):
            tables += segment
        elif kind == 0xC0:
            segment[10:19:3] = 0, 1, 2
            stream += segment
        elif kind == 0xDA:
            segment[5:11:2] = 0, 1, 2
            return stream + segment + data[at:], tables + b"\xff\xd9"


def spoil_tile(path, index, start=0.5, page=0):
    """Overwrite a tile or strip with junk, from this share of its length on."""
    with tifffile.TiffFile(path) as tiff:
        offset, length = tiff.pages[page].dataoffsets[index], tiff.pages[page].databytecounts[index]
    with path.open("r+b") as file:
        file.seek(offset + int(length * start))
        file.write(np.random.default_rng(0).bytes(length - int(length * start)))
    return path


def write_dicom(folder, name, picture, mpp=1.0):
    """Write a series of a label and two levels, and give its files."""
    folder.mkdir(parents=True, exist_ok=True)
    series = pydicom.uid.generate_uid()
    kinds = {"LABEL": blank(64, 64, (0, 0, 0)), "RESAMPLED": reduced(picture, 4), "NONE": picture}
    files = []
    for number, (kind, pixels) in enumerate(kinds.items()):
        data, measures, shared = pydicom.Dataset(), pydicom.Dataset(), pydicom.Dataset()
        measures.PixelSpacing = [f"{mpp * picture.shape[1] / pixels.shape[1] / 1000:.8f}"] * 2
        shared.PixelMeasuresSequence = [measures]
        frames = [bytes(imagecodecs.jpeg8_encode(tile, 95, subsampling="422")) for tile in tiles_of(pixels)]
        flavour = ["LABEL", "NONE"] if kind == "LABEL" else ["VOLUME", kind]
        data.update({
            "SOPClassUID": pydicom.uid.VLWholeSlideMicroscopyImageStorage, "SOPInstanceUID": pydicom.uid.generate_uid(),
            "SeriesInstanceUID": series, "PatientName": SECRET, "DimensionOrganizationType": "TILED_FULL",
            "ImageType": ["DERIVED" if kind == "RESAMPLED" else "ORIGINAL", "PRIMARY", *flavour],
            "TotalPixelMatrixColumns": pixels.shape[1], "TotalPixelMatrixRows": pixels.shape[0],
            "Rows": 128, "Columns": 128, "NumberOfFrames": len(frames), "SamplesPerPixel": 3, "PlanarConfiguration": 0,
            "BitsAllocated": 8, "BitsStored": 8, "HighBit": 7, "PixelRepresentation": 0,
            "PhotometricInterpretation": "YBR_FULL_422", "SharedFunctionalGroupsSequence": [shared],
            "PixelData": pydicom.encaps.encapsulate(frames),
        })  # fmt: skip
        data.file_meta = pydicom.dataset.FileMetaDataset()
        data.file_meta.TransferSyntaxUID = pydicom.uid.JPEGBaseline8Bit
        files.append(folder / name.format(number))
        data.save_as(files[-1], enforce_file_format=True)
    return files


def write_scn(path, picture, offset, canvas):
    """Write a Leica file at 1 µm/px, whose scan lies at an offset on a larger canvas."""
    height, width = picture.shape[:2]
    description = f"""<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">
        <collection sizeX="{canvas[0] * 1000}" sizeY="{canvas[1] * 1000}"><image>
        <creationDate>2020-01-01T00:00:00Z</creationDate><device model="SCN400" version="1"/>
        <pixels sizeX="{width}" sizeY="{height}"><dimension sizeX="{width}" sizeY="{height}" r="0" ifd="0"/></pixels>
        <view sizeX="{width * 1000}" sizeY="{height * 1000}" offsetX="{offset[0] * 1000}" offsetY="{offset[1] * 1000}"/>
        <scanSettings><objectiveSettings><objective>10</objective></objectiveSettings><illuminationSettings>
        <numericalAperture>0.4</numericalAperture><illuminationSource>brightfield</illuminationSource>
        </illuminationSettings></scanSettings></image></collection></scn>"""
    scale = {"resolution": (1e4, 1e4), "resolutionunit": "centimeter"}
    tifffile.imwrite(path, picture, tile=(128, 128), description=description, metadata=None, **scale)
    return path
