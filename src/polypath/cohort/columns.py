"""The columns of a cohort table, and the ways people spell their names and values."""

import math
import re

from polypath.cohort.paths import folded

REQUIRED = ("case", "part", "slide")
FILES = ("slide", "features", "regions")
OWN = (*REQUIRED, "label", "finding", "patient", "split", "mpp", "features", "regions")

_ID = "(?:id|identifier|no|nr|num|number|code)"
# A "Patient ID" that passed for just another column would put one patient in two splits.
SPELLINGS = {
    "case": f"case{_ID} accession{_ID}?",
    "part": f"part(?:{_ID}|letter)",
    "slide": f"slide(?:file|path|filename) (?:file|path|filename|filepath) slide(?:{_ID}|name|s)",
    "patient": f"(?:patient|pat|pt){_ID}|patients (?:patient)?mrn|medicalrecord{_ID} (?:subject|participant){_ID}?",
    "label": "labels",
    "finding": "findings",
    "split": "splits|data(?:set)?split",
    "mpp": "mpp[uµμ]m(?:px)?|microns?perpixel",
    "features": "features?(?:file|path)",
    "regions": "regions?(?:file|path)",
}

_NOTHING = frozenset({"NA", "N/A", "n/a", "#N/A", "nan", "NaN", "<NA>", "NULL", "null", "-", "?"})
_SPREADSHEET_ERRORS = frozenset({"#NAME?", "#REF!", "#VALUE!", "#NUM!", "#DIV/0!", "#NULL!", "#ERROR!", "#SPILL!"})
_SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev", "tune", "tuning"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_MPP = re.compile(r"(\d*[.,]?\d+(?:e[-+]?\d+)?) ?(?:(?:[uμ]m|microns?)(?: ?/ ?(?:px|pixel))?)?")


def identity(name: str) -> str:
    """Drop what a slip of the hand adds to an id. `007` and `7` stay apart."""
    return folded(name).rstrip(".")


def cell_value(column: str, cell: str) -> str:
    """Give the one spelling of a cell in one of our own columns, or raise a ValueError that says what is wrong."""
    if cell in _SPREADSHEET_ERRORS or (cell == "#N/A" and column in (*REQUIRED, "patient")):
        raise ValueError(f"{column} is {cell}, which a spreadsheet left in place of the text; restore it")
    if column in REQUIRED and not cell:
        raise ValueError(f"{column} is empty; every row needs its own")
    if not cell or column in REQUIRED or column == "patient":  # "NA" is a fair id
        return cell
    if cell in _NOTHING:
        return ""
    if column == "split":
        if identity(cell) not in _SPLITS:
            raise ValueError(f"split is {cell!r}; write train, validation or test, or leave it empty")
        return _SPLITS[identity(cell)]
    if column == "mpp":
        number = _MPP.fullmatch(folded(cell))
        if not number or not 0 < (mpp := float(number[1].replace(",", "."))) < math.inf:
            raise ValueError(f"mpp is {cell!r}; write the µm per pixel, such as 0.25, or leave it empty")
        return str(mpp)
    return cell
