"""`gantry.plan` and `gantry.view`"""

import contextlib
import json
import os
import sys
import time
import webbrowser
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import jax

from . import _lowering, _native, _runtime
from ._jit import Jitted

Policy = Literal["best", "classic"]


@dataclass(frozen=True)
class Plan:
    """A plan's figures, named as in `gantry plan --json`. It prints as the summary of `gantry plan`."""

    device: str
    kernels: int
    streams: int
    temp_bytes: int
    output_bytes: int
    parameter_bytes: int
    total_bytes: int
    lower_bound_bytes: int
    predicted_seconds: float | None
    _plan: _native.Plan = field(repr=False, compare=False)

    def report(self) -> dict[str, Any]:
        """All of `gantry plan --json`: the memory peak, and every step and buffer."""
        report: dict[str, Any] = json.loads(self._plan.report())
        return report

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the plan for `gantry run --plan` and the viewer."""
        self._plan.save(path)

    def __str__(self) -> str:
        return self._plan.summary()


class Viewer:
    """A server on 127.0.0.1 that shows one program. It runs until it is closed or the process ends."""

    def __init__(self, server: _native.Viewer) -> None:
        self.url = server.url
        self._server = server
        _serving.add(self)

    def close(self) -> None:
        self._server.close()
        _serving.discard(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"gantry.Viewer({self.url!r})"


# A notebook's page must outlive a result that nobody keeps.
_serving: set[Viewer] = set()


def plan(
    function: Callable[..., Any],
    /,
    *args: Any,
    device: str | os.PathLike[str] | None = None,
    policy: Policy = "best",
    streams: int | None = None,
    memory_budget: int | None = None,
    **kwargs: Any,
) -> Plan:
    """Plans `function(*args, **kwargs)` without running it. Arguments may be `jax.ShapeDtypeStruct`s.

    For static or donated arguments, pass a function made by `gantry.jit` or `jax.jit`. `device` is a built-in profile
    such as "h100" or a TOML file, and by default the device that would run the function.
    """
    program, profile, options = _prepare(function, args, kwargs, device, policy, streams, memory_budget)
    planned = program.plan(profile, options)
    return Plan(**planned.figures(), _plan=planned)


def view(
    function: Callable[..., Any],
    /,
    *args: Any,
    device: str | os.PathLike[str] | None = None,
    policy: Policy = "best",
    streams: int | None = None,
    memory_budget: int | None = None,
    port: int = 0,
    open_browser: bool = True,
    block: bool | None = None,
    **kwargs: Any,
) -> Viewer:
    """Shows the plan of `gantry.plan` in the browser, with the function's source lines.

    With `block`, it serves until Ctrl-C. That is the default in a script, which would otherwise end and take the page
    with it, but not in a notebook or an interactive session.
    """
    program, profile, options = _prepare(function, args, kwargs, device, policy, streams, memory_budget)
    viewer = Viewer(program.view(profile, options, port))
    if block is None:
        block = not (hasattr(sys, "ps1") or sys.flags.interactive or "ipykernel" in sys.modules)
    print(f"Gantry is serving {viewer.url}" + (" until Ctrl-C" if block else ""), file=sys.stderr)
    if open_browser:
        webbrowser.open(viewer.url)
    if block:
        with viewer, contextlib.suppress(KeyboardInterrupt):
            while True:
                time.sleep(3600)
    return viewer


def _prepare(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    device: str | os.PathLike[str] | None,
    policy: Policy,
    streams: int | None,
    memory_budget: int | None,
) -> tuple[_native.Program, _native.Device, _native.Options]:
    jitted = function if isinstance(function, Jitted) else Jitted(function)
    if isinstance(function, jax.stages.Wrapped):
        lowered = _lowering.lower(function, args, kwargs, keep_unused=False)
    else:
        lowered = jitted._lower(args, kwargs)
    if device is None:
        profile = _runtime.runtime(jitted._backend, jitted._threads).device
    else:
        profile = _native.Device(os.fspath(device))
    streams = jitted._streams if streams is None else streams
    memory_budget = jitted._memory_budget if memory_budget is None else memory_budget
    return lowered.program, profile, _native.Options(policy, streams, memory_budget)
