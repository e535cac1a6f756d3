from .cohort.archive import build_cohort as build_cohort
from .cohort.cohort import read_cohort as read_cohort
from .cohort.splits import split as split
from .errors import PolyPathError as PolyPathError
from .slides.inspection import inspect as inspect
