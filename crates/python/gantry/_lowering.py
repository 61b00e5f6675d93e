"""From a Python function and its arguments to a program, through JAX."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from jax.interpreters import partial_eval

from . import _native
from ._types import ArrayType, type_of

Numbers = int | Iterable[int] | None
Names = str | Iterable[str] | None


@dataclass(frozen=True)
class Lowered:
    program: _native.Program
    # Each parameter's position among the flattened arguments. Those that nothing uses are left out.
    parameters: list[tuple[int, ArrayType]]
    results: list[ArrayType]
    result_tree: Any


def lower(jitted: Any, args: tuple[Any, ...], kwargs: dict[str, Any], keep_unused: bool) -> Lowered:
    traced = jitted.trace(*args, **kwargs)
    # For the CPU, JAX calls no vendor's library, whatever accelerator it has itself.
    lowered = traced.lower(lowering_platforms=("cpu",))
    _, used = partial_eval.dce_jaxpr(traced.jaxpr.jaxpr, True)
    inputs = enumerate(zip(traced.jaxpr.in_avals, used, strict=True))
    return Lowered(
        program=_native.Program(lowered.as_text(debug_info=True)),
        parameters=[(position, type_of(aval)) for position, (aval, is_used) in inputs if is_used or keep_unused],
        results=[type_of(aval) for aval in traced.jaxpr.out_avals],
        result_tree=lowered.out_tree,
    )


def numbers_and_names(function: Callable[..., Any], numbers: Numbers, names: Names) -> tuple[list[int], list[str]]:
    """As in `jax.jit`, an argument that is picked only by number or only by name is picked both ways."""
    picked_numbers = [numbers] if isinstance(numbers, int) else list(numbers or ())
    picked_names = [names] if isinstance(names, str) else list(names or ())
    if (numbers is None) == (names is None):
        return picked_numbers, picked_names
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return picked_numbers, picked_names
    either_way = [(number, one.name) for number, one in enumerate(parameters) if one.kind == one.POSITIONAL_OR_KEYWORD]
    if numbers is None:
        return [number for number, name in either_way if name in picked_names], picked_names
    return picked_numbers, [name for number, name in either_way if number in picked_numbers]
