"""The back ends that this process has opened."""

from typing import Literal

from . import _native

Backend = Literal["auto", "gpu", "cpu", "reference"]

_opened: dict[tuple[str, int | None], _native.Runtime] = {}


def runtime(backend: Backend, threads: int | None = None) -> _native.Runtime:
    """`auto` gives the very runtime of the back end that it chose, so that the two share their arrays."""
    if (backend, threads) not in _opened:
        opened = _native.Runtime(backend, threads)
        _opened[backend, threads] = _opened.setdefault((opened.backend, threads), opened)
    return _opened[backend, threads]
