"""Draft a pathology diagnosis from all the whole-slide images of a specimen. For research only."""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi, and load on first use because torch takes seconds to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
