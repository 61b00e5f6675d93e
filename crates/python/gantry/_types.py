"""Array types, as JAX and as Gantry spell them."""

from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from . import _native

_PREFIXES = {"bool": "pred", "bfloat": "bf", "float": "f", "uint": "u", "int": "s", "complex": "c"}


class ArrayType:
    """A shape and dtype in JAX, and those of the data that stands for it: a random key is two integers, for one."""

    __slots__ = ("abstract", "dims", "is_key", "is_plain", "native", "signature", "stored")

    def __init__(self, shape: tuple[int, ...], dtype: Any, weak_type: bool) -> None:
        self.abstract = jax.ShapeDtypeStruct(shape, dtype, weak_type=weak_type)
        self.signature = (shape, dtype, weak_type)
        self.is_key = jnp.issubdtype(dtype, jax.dtypes.prng_key)
        self.is_plain = not self.is_key and dtype != jax.dtypes.float0
        data = jax.eval_shape(jax.random.key_data, self.abstract) if self.is_key else self.abstract
        self.dims: tuple[int, ...] = data.shape
        self.stored: np.dtype[Any] = np.dtype(bool if dtype == jax.dtypes.float0 else data.dtype)
        self.native = _native.Shape(_element_name(self.stored), self.dims)

    def upload(self, runtime: _native.Runtime, value: Any) -> _native.Buffer:
        if not self.is_plain:
            value = jax.random.key_data(value) if self.is_key else np.zeros(self.dims, bool)
        return runtime.upload(self.native, _bytes(np.asarray(value, self.stored)))

    def download(self, buffer: _native.Buffer) -> Any:
        data = np.empty(self.dims, self.stored)
        buffer.read_into(_bytes(data))
        if self.is_plain:
            return data
        dtype = self.abstract.dtype
        return jax.random.wrap_key_data(jnp.asarray(data), dtype=dtype) if self.is_key else np.zeros(self.dims, dtype)


def type_of(abstract: Any) -> ArrayType:
    return _interned(tuple(abstract.shape), abstract.dtype, abstract.weak_type)


_interned = lru_cache(maxsize=4096)(ArrayType)


def _bytes(array: NDArray[Any]) -> NDArray[np.uint8]:
    """In row-major order, and a view where the array already is. A buffer could not describe bfloat16."""
    return array.ravel().view(np.uint8)


def _element_name(dtype: np.dtype[Any]) -> str:
    """`f32` for `float32`, and `f8e4m3fn` for `float8_e4m3fn`."""
    for prefix, short in _PREFIXES.items():
        if dtype.name.startswith(prefix):
            return short + dtype.name.removeprefix(prefix).replace("_", "")
    return dtype.name
