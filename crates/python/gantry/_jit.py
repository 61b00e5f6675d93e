"""`gantry.jit`"""

import functools
import threading
import types
from collections.abc import Callable, Hashable
from typing import Any, TypedDict, Unpack, overload

import jax
import numpy as np
from jax.tree_util import tree_flatten

from . import _lowering, _native, _runtime
from ._array import Array
from ._lowering import Lowered, Names, Numbers


class JitOptions(TypedDict, total=False):
    static_argnums: Numbers
    static_argnames: Names
    donate_argnums: Numbers
    donate_argnames: Names
    keep_unused: bool
    backend: _runtime.Backend
    threads: int | None
    streams: int | None
    memory_budget: int | None


class _Compiled:
    """A function compiled for one signature."""

    def __init__(self, runtime: _native.Runtime, executable: _native.Executable, lowered: Lowered) -> None:
        self.runtime = runtime
        self.on_gpu = runtime.backend == "gpu"
        self.executable = executable
        self.parameters = lowered.parameters
        self.results = lowered.results
        self.result_tree = lowered.result_tree

    def __call__(self, leaves: list[Any]) -> Any:
        on_gpu = self.on_gpu
        inputs = [
            leaf._buffer
            if type(leaf := leaves[position]) is Array and leaf._on_gpu == on_gpu
            else array_type.upload(self.runtime, leaf)
            for position, array_type in self.parameters
        ]
        outputs = [
            Array(buffer, array_type, on_gpu) if array_type.is_plain else array_type.download(buffer)
            for buffer, array_type in zip(self.executable.run(inputs), self.results, strict=True)
        ]
        return self.result_tree.unflatten(outputs)


class Jitted:
    """A function that Gantry compiles once for each signature. `gantry.jit` makes one, and describes the options."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        static_argnums: Numbers = None,
        static_argnames: Names = None,
        donate_argnums: Numbers = None,
        donate_argnames: Names = None,
        keep_unused: bool = False,
        backend: _runtime.Backend = "auto",
        threads: int | None = None,
        streams: int | None = None,
        memory_budget: int | None = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._static_numbers, self._static_names = _lowering.numbers_and_names(
            function, static_argnums, static_argnames
        )
        donated_numbers, donated_names = _lowering.numbers_and_names(function, donate_argnums, donate_argnames)
        self._in_jax = jax.jit(
            function,
            static_argnums=self._static_numbers,
            static_argnames=self._static_names,
            donate_argnums=donated_numbers,
            donate_argnames=donated_names,
            keep_unused=keep_unused,
        )
        self._keep_unused = keep_unused
        self._backend, self._threads = backend, threads
        self._streams, self._memory_budget = streams, memory_budget
        self._compiled: dict[Hashable, _Compiled] = {}
        self._compiling = threading.RLock()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._static_numbers or self._static_names:
            static, dynamic = self._split(args, kwargs)
        else:
            static, dynamic = (), (args, kwargs)
        leaves, tree = tree_flatten(dynamic)
        signatures = tuple([leaf._type.signature if type(leaf) is Array else _signature(leaf) for leaf in leaves])
        if None in signatures:
            return self._in_jax(*args, **kwargs)
        key = (tree, signatures, static, _settings())
        return (self._compiled.get(key) or self._compile(key, args, kwargs))(leaves)

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def clear_cache(self) -> None:
        """Frees the compiled programs and their working memory."""
        self._compiled.clear()

    def _static_positions(self, args: tuple[Any, ...]) -> set[int]:
        return {number % len(args) for number in self._static_numbers if -len(args) <= number < len(args)}

    def _split(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], Any]:
        numbers = self._static_positions(args)
        static: list[tuple[int | str, Any]] = [(number, args[number]) for number in sorted(numbers)]
        static += [(name, kwargs[name]) for name in self._static_names if name in kwargs]
        for place, value in static:
            try:
                hash(value)
            except TypeError as error:
                raise ValueError(f"static argument {place!r} must be hashable: {error}") from None
        dynamic_args = [arg for number, arg in enumerate(args) if number not in numbers]
        dynamic_kwargs = {name: arg for name, arg in kwargs.items() if name not in self._static_names}
        # 1, 1.0 and True are equal, but trace differently.
        return tuple([(place, type(value), value) for place, value in static]), (dynamic_args, dynamic_kwargs)

    def _lower(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Lowered:
        """Tracing needs only the types of device arrays, so they are not downloaded."""
        numbers = self._static_positions(args)
        args = tuple(arg if number in numbers else _without_data(arg) for number, arg in enumerate(args))
        kwargs = {name: arg if name in self._static_names else _without_data(arg) for name, arg in kwargs.items()}
        return _lowering.lower(self._in_jax, args, kwargs, self._keep_unused)

    def _compile(self, key: Hashable, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Compiled:
        with self._compiling:
            if key not in self._compiled:
                runtime, lowered = _runtime.runtime(self._backend, self._threads), self._lower(args, kwargs)
                if runtime.backend == "reference":
                    executable = runtime.compile(lowered.program)
                else:
                    options = _native.Options("best", self._streams, self._memory_budget)
                    executable = runtime.load(lowered.program.plan(runtime.device, options))
                self._compiled[key] = _Compiled(runtime, executable, lowered)
            return self._compiled[key]


def _signature(leaf: Any) -> Hashable:
    """What a trace of the leaf depends on, or None if JAX is tracing the caller."""
    if type(leaf) is np.ndarray or isinstance(leaf, np.generic):
        return leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype), False
    if isinstance(leaf, jax.core.Tracer):
        return None
    aval = jax.typeof(leaf)
    return aval.shape, aval.dtype, aval.weak_type


def _without_data(tree: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf._type.abstract if isinstance(leaf, Array) else leaf, tree)


def _settings() -> Hashable:
    """The options of JAX that change what a function computes."""
    config: Any = jax.config
    return config.jax_enable_x64, config.jax_default_prng_impl, config.jax_threefry_partitionable


@overload
def jit(function: Callable[..., Any], /, **options: Unpack[JitOptions]) -> Jitted: ...
@overload
def jit(**options: Unpack[JitOptions]) -> Callable[[Callable[..., Any]], Jitted]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Unpack[JitOptions]) -> Any:
    """Like `jax.jit`, but Gantry plans and runs the function. It works as a decorator too, with or without options.

    The function takes pytrees of NumPy, JAX or Gantry arrays, and returns pytrees of `gantry.Array`. Under a JAX
    transformation such as `jax.grad`, or inside another jitted function, it is traced as `jax.jit` would be.

    Options:
        static_argnums, static_argnames, donate_argnums, donate_argnames, keep_unused: as for `jax.jit`.
        backend: "auto" (a hardware GPU if there is one, and else the CPU), "gpu", "cpu" or "reference".
        threads: the most CPU threads to use.
        streams: the most streams to use.
        memory_budget: a limit on the plan's total, in bytes.
    """
    return functools.partial(Jitted, **options) if function is None else Jitted(function, **options)
