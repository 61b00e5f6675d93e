"""After `gantry tune`, how near the cost model's time is to the measured one on the GPU. Takes workloads' names."""

import statistics
import sys
import tempfile
from pathlib import Path

from cases import GANTRY, Case, call
from workloads import WORKLOADS

FACTOR = 2
LEAST_SHARE = 15 / 18


def main(names: list[str]) -> int:
    near = []
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "tuned.toml")
        call(GANTRY, "tune", "--output", profile)
        for name in names:
            report = Case(name, Path(folder)).gantry_report("--backend=gpu", "--device", profile)
            if report["predicted_seconds"] is None:
                print(f"{name:22}unknown")
                continue
            ratio = report["predicted_seconds"] / statistics.median(report["run_seconds"][1:])
            near.append(1 / FACTOR <= ratio <= FACTOR)
            print(f"{name:22}predicted / measured {ratio:.2f}", flush=True)
    print(f"{sum(near)} of {len(near)} are within a factor of {FACTOR}")
    return int(sum(near) < LEAST_SHARE * len(near))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(WORKLOADS)))
