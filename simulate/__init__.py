"""Simulate LISA's noise-only X, Y and Z, with the exact covariance of what was made.

The public names are listed in `__init__.pyi` and load on first use, so that importing this
package is instant.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
