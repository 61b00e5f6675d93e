"""Plan, explain and run JAX programs on any GPU or on CPU threads.

step = gantry.jit(f)          # as jax.jit, but Gantry runs it
print(gantry.plan(f, x))      # kernels, time and the memory peak, from shapes alone
gantry.view(f, x)             # the same plan in the browser
"""

import importlib
from typing import TYPE_CHECKING

from . import _native
from ._native import Error

__all__ = ["Array", "Error", "Jitted", "Plan", "Viewer", "device_put", "jit", "plan", "view"]
__version__ = _native.VERSION

if TYPE_CHECKING:
    from ._api import Array, Jitted, Plan, Viewer, device_put, jit, plan, view
else:

    def __getattr__(name: str) -> object:
        """Importing JAX takes a second, which the `gantry` command should not pay."""
        if name not in __all__:
            raise AttributeError(f"module 'gantry' has no attribute {name!r}")
        return globals().setdefault(name, getattr(importlib.import_module("._api", __name__), name))

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
