"""The part of the package that needs JAX."""

from . import _interop
from ._array import Array, device_put
from ._jit import Jitted, jit
from ._planning import Plan, Viewer, plan, view

__all__ = ["Array", "Jitted", "Plan", "Viewer", "device_put", "jit", "plan", "view"]

_interop.register_array()
