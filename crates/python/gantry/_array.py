"""Arrays that stay on the device between calls."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _native, _runtime
from ._types import ArrayType, type_of


def _on_host(name: str) -> Callable[..., Any]:
    def method(self: "Array", *arguments: Any) -> Any:
        return getattr(np.asarray(self), name)(*arguments)

    return method


class Array:
    """An immutable array on a Gantry back end.

    Passing it to a `gantry.jit` function on that back end copies nothing. Anything else that is done with it, such as
    indexing, arithmetic or `.mean()`, downloads it and is done by NumPy.
    """

    __slots__ = ("__weakref__", "_buffer", "_on_gpu", "_type")

    def __init__(self, buffer: _native.Buffer, array_type: ArrayType, on_gpu: bool) -> None:
        self._buffer = buffer
        self._type = array_type
        self._on_gpu = on_gpu

    @property
    def shape(self) -> tuple[int, ...]:
        return self._type.dims

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._type.stored

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    def block_until_ready(self) -> Self:
        """Returns at once, since a call returns only when its results are complete."""
        return self

    def delete(self) -> None:
        """Frees the device's memory now."""
        self._buffer.delete()

    def is_deleted(self) -> bool:
        """Whether it has been deleted or donated."""
        return self._buffer.is_deleted()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("a gantry.Array cannot become a NumPy array without a copy")
        return np.asarray(self._type.download(self._buffer), dtype)

    def __jax_array__(self) -> jax.Array:
        return jnp.asarray(np.asarray(self))

    def __getattr__(self, name: str) -> Any:
        # What changes an array in place would change only a copy.
        if (
            name.startswith("_")
            or name in ("fill", "partition", "put", "resize", "sort")
            or not hasattr(np.ndarray, name)
        ):
            raise AttributeError(f"a gantry.Array has no attribute {name!r}; jnp.asarray or np.asarray converts it")
        return getattr(np.asarray(self), name)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a scalar has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled and copied as a NumPy array, which every function takes in its place."""
        return np.asarray, (np.asarray(self),)

    def __repr__(self) -> str:
        values = "deleted" if self.is_deleted() else np.array2string(np.asarray(self), separator=", ", prefix=" " * 13)
        return f"gantry.Array({values}, dtype={self.dtype})"

    __str__, __format__, __getitem__ = _on_host("__str__"), _on_host("__format__"), _on_host("__getitem__")
    __bool__, __int__, __index__ = _on_host("__bool__"), _on_host("__int__"), _on_host("__index__")
    __float__, __complex__ = _on_host("__float__"), _on_host("__complex__")
    __neg__, __pos__ = _on_host("__neg__"), _on_host("__pos__")
    __abs__, __invert__ = _on_host("__abs__"), _on_host("__invert__")
    __eq__, __ne__ = _on_host("__eq__"), _on_host("__ne__")
    __lt__, __le__ = _on_host("__lt__"), _on_host("__le__")
    __gt__, __ge__ = _on_host("__gt__"), _on_host("__ge__")
    __add__, __radd__ = _on_host("__add__"), _on_host("__radd__")
    __sub__, __rsub__ = _on_host("__sub__"), _on_host("__rsub__")
    __mul__, __rmul__ = _on_host("__mul__"), _on_host("__rmul__")
    __matmul__, __rmatmul__ = _on_host("__matmul__"), _on_host("__rmatmul__")
    __truediv__, __rtruediv__ = _on_host("__truediv__"), _on_host("__rtruediv__")
    __floordiv__, __rfloordiv__ = _on_host("__floordiv__"), _on_host("__rfloordiv__")
    __mod__, __rmod__ = _on_host("__mod__"), _on_host("__rmod__")
    __pow__, __rpow__ = _on_host("__pow__"), _on_host("__rpow__")
    __and__, __rand__ = _on_host("__and__"), _on_host("__rand__")
    __or__, __ror__ = _on_host("__or__"), _on_host("__ror__")
    __xor__, __rxor__ = _on_host("__xor__"), _on_host("__rxor__")
    __lshift__, __rlshift__ = _on_host("__lshift__"), _on_host("__rlshift__")
    __rshift__, __rrshift__ = _on_host("__rshift__"), _on_host("__rrshift__")


def device_put(tree: Any, backend: _runtime.Backend = "auto") -> Any:
    """Puts each array of a pytree on a back end, so that calls need not copy it there again."""
    runtime = _runtime.runtime(backend)
    on_gpu = runtime.backend == "gpu"

    def put(leaf: Any) -> Any:
        if isinstance(leaf, Array) and leaf._on_gpu == on_gpu:
            return leaf
        array_type = leaf._type if isinstance(leaf, Array) else type_of(jax.typeof(leaf))
        return Array(array_type.upload(runtime, leaf), array_type, on_gpu) if array_type.is_plain else leaf

    return jax.tree.map(put, tree)
