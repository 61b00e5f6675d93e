"""Prints a table of Gantry's run times beside XLA's or IREE's, after checking every result against XLA's.

Needs `cargo build --release` and JAX, and for IREE `pip install iree-base-compiler iree-base-runtime`.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from cases import Case, Failed
from workloads import WORKLOADS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=["cpu", "gpu"])
    parser.add_argument("peer", choices=["xla", "iree"], help="XLA runs on JAX's default device, and IREE on Vulkan")
    parser.add_argument("names", nargs="*", help="the workloads (default: all)")
    options = parser.parse_args()
    if unknown := set(options.names) - set(WORKLOADS):
        parser.error(f"no workload is called {', '.join(unknown)}; there are {', '.join(WORKLOADS)}")

    print(f"| Workload | Gantry, ms | {options.peer.upper()}, ms | Ratio |\n|---|--:|--:|--:|")
    ratios, failures = [], 0
    for name in options.names or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            case = Case(name, Path(folder))
            try:
                ours = case.gantry_seconds("--backend", options.backend)
            except Failed as failure:
                print(f"| `{name}` | failed: {failure} | | |", flush=True)
                failures += 1
                continue
            try:
                theirs = case.xla_seconds() if options.peer == "xla" else case.iree_seconds()
            except Failed as failure:
                print(f"| `{name}` | {ours * 1e3:.2f} | fails | |", flush=True)
                print(f"{name}: {failure}", file=sys.stderr)
                continue
        ratios.append(ours / theirs)
        print(f"| `{name}` | {ours * 1e3:.2f} | {theirs * 1e3:.2f} | {ratios[-1]:.2f} |", flush=True)
    if ratios:
        print(f"| Geometric mean of {len(ratios)} | | | {statistics.geometric_mean(ratios):.2f} |")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
