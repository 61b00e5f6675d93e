"""Holds the CPU back end to its targets for a second thread and for peak memory. Needs GNU time."""

import json
import sys
import tempfile
from pathlib import Path

from cases import GANTRY, Case, call

LEAST_SPEED_UP = 1.7
ROUNDS = 5


def scales(name: str) -> bool:
    """Takes the best of several rounds, since a busy machine slows two threads more than one."""
    with tempfile.TemporaryDirectory() as folder:
        case = Case(name, Path(folder))
        rounds = [[case.gantry_seconds("--backend=cpu", f"--threads={n}") for n in (1, 2)] for _ in range(ROUNDS)]
    one, two = map(min, zip(*rounds, strict=True))
    print(f"{name}: {one * 1e3:.2f} ms on one thread, {two * 1e3:.2f} ms on two, {one / two:.2f} times as fast")
    return bool(one / two >= LEAST_SPEED_UP)


def keeps_to_plan(name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        case, usage = Case(name, Path(folder)), Path(folder) / "usage"
        planned: int = json.loads(call(GANTRY, "plan", case.program, "--backend=cpu", "--json"))["total_bytes"]
        call("time", "--format=%M", f"--output={usage}", *case.gantry_command("--backend=cpu"))
        peak = int(usage.read_text()) * 1024
    limit = 1.2 * planned + 100e6
    print(f"{name}: a peak of {peak / 1e6:.0f} MB for a plan of {planned / 1e6:.0f} MB, limit {limit / 1e6:.0f} MB")
    return peak <= limit


if __name__ == "__main__":
    sys.exit(not all([scales("matmul"), scales("nbody"), keeps_to_plan("gpt2")]))
