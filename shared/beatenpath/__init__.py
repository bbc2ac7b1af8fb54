"""Train a city model from geotagged photos, and plan personalised routes with it.

This module exports the notebook API (docs/notebooks.md). Names are imported lazily, because every
command and the gateway import this package, and most need neither Numba nor polars.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
