from .errors import PolyPathError as PolyPathError
