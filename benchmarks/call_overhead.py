"""Times one call of a compiled trivial function on the CPU, and fails if Gantry's takes over 50 µs."""

import statistics
import sys
import timeit
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import gantry

LIMIT_SECONDS = 50e-6
CALLS = 2000


def increment(x: Any) -> Any:
    return x + 1


def seconds(function: Callable[[Any], Any], argument: Any) -> float:
    """The median over 15 batches of calls, each complete before the next."""
    function(argument)
    return (
        statistics.median(timeit.repeat(lambda: function(argument).block_until_ready(), number=CALLS, repeat=15))
        / CALLS
    )


def main() -> int:
    jax.config.update("jax_platforms", "cpu")
    x = np.ones(4, np.float32)
    ours, theirs = gantry.jit(increment, backend="cpu"), jax.jit(increment)
    slowest = 0.0
    print(f"{'argument':22}{'gantry.jit':>12}{'jax.jit':>12}")
    for name, our_argument, their_argument in [
        ("already on the device", gantry.device_put(x, "cpu"), jax.device_put(x)),
        ("NumPy array", x, x),
        ("JAX array", jax.device_put(x), jax.device_put(x)),
        ("Python float", 1.0, 1.0),
    ]:
        taken = seconds(ours, our_argument)
        slowest = max(slowest, taken)
        print(f"{name:22}{taken * 1e6:9.1f} µs{seconds(theirs, their_argument) * 1e6:9.1f} µs")
    print(f"slowest {slowest * 1e6:.1f} µs, limit {LIMIT_SECONDS * 1e6:.0f} µs")
    return int(slowest > LIMIT_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
