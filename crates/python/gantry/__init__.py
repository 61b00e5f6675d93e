"""Plan, explain and run JAX programs on any GPU or on CPU threads.

step = gantry.jit(f)          # as jax.jit, but Gantry runs it
print(gantry.plan(f, x))      # kernels, time and the memory peak, from shapes alone
gantry.view(f, x)             # the same plan in the browser
"""

from . import _interop, _native
from ._array import Array, device_put
from ._jit import Jitted, jit
from ._native import Error
from ._planning import Plan, Viewer, plan, view

__all__ = ["Array", "Error", "Jitted", "Plan", "Viewer", "device_put", "jit", "plan", "view"]
__version__ = _native.VERSION

_interop.register_array()
