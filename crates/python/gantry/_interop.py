"""Lets JAX's own functions take a `gantry.Array`."""

import contextlib
from typing import Any

import jax
import numpy as np

from ._array import Array


def register_array() -> None:
    # JAX has no public way to add an array type. Should these hooks move, `jnp.asarray(array)` still works.
    with contextlib.suppress(ImportError, AttributeError):
        from jax._src import core, dtypes
        from jax._src.interpreters import mlir

        def constant(val: Array, aval: Any) -> Any:
            return mlir.get_constant_handler(np.ndarray)(np.asarray(val), aval)

        core.pytype_aval_mappings[Array] = lambda array: jax.typeof(array._type.abstract)
        dtypes.register_canonicalize_value_handler(Array, np.asarray)
        mlir.register_constant_handler(Array, constant)
