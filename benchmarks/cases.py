"""A workload as files, and one timed run of it by Gantry, XLA or IREE."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from workloads import WORKLOADS

GANTRY = os.environ.get("GANTRY", "target/release/gantry")
TOLERANCE = 1e-4
REPEATS = 15

jax.config.update("jax_default_matmul_precision", "highest")


class Failed(Exception):
    pass


def call(*command: object) -> str:
    try:
        done = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=300, check=False)
    except subprocess.TimeoutExpired as error:
        raise Failed("took over 300 s") from error
    if done.returncode != 0:
        raise Failed(" ".join(done.stderr.split())[:200])
    return done.stdout


class Case:
    """Writes the program and its inputs into `folder`."""

    def __init__(self, name: str, folder: Path) -> None:
        function, arguments = WORKLOADS[name](np.random.default_rng(0))
        lowered = jax.jit(function, keep_unused=True).lower(*arguments)
        self.folder, self.program = folder, folder / "program.mlir"
        self.compiled, self.arguments = lowered.compile(), jax.device_put(arguments)
        self.expected = [np.asarray(output) for output in jax.tree.leaves(self.compiled(*self.arguments))]
        self.program.write_text(lowered.as_text())
        self.inputs = [folder / f"arr_{number}.npy" for number, _ in enumerate(jax.tree.leaves(arguments))]
        for path, array in zip(self.inputs, jax.tree.leaves(arguments), strict=True):
            np.save(path, array)

    def check(self, outputs: list[Any]) -> None:
        for got, expected in zip(outputs, self.expected, strict=True):
            allowed = TOLERANCE * np.linalg.norm(expected) if expected.dtype.kind == "f" else 0
            if got.shape != expected.shape or not np.linalg.norm(got.astype(np.float64) - expected) <= allowed:
                raise Failed("the result differs from XLA's")

    def gantry_command(self, *flags: object) -> list[str]:
        return [str(word) for word in (GANTRY, "run", self.program, "--json", *flags, "--inputs", *self.inputs)]

    def gantry_report(self, *flags: object) -> Any:
        outputs = self.folder / "outputs.npz"
        report = json.loads(call(*self.gantry_command("--repeat", REPEATS + 1, "--outputs", outputs, *flags)))
        with np.load(outputs) as archive:
            self.check([archive[f"arr_{number}"] for number in range(len(archive.files))])
        return report

    def gantry_seconds(self, *flags: object) -> float:
        return float(statistics.median(self.gantry_report(*flags)["run_seconds"][1:]))

    def xla_seconds(self) -> float:
        times = []
        for _ in range(REPEATS + 1):
            started = time.perf_counter()
            jax.block_until_ready(self.compiled(*self.arguments))
            times.append(time.perf_counter() - started)
        return statistics.median(times[1:])

    def iree_seconds(self) -> float:
        tools, module = Path(sys.executable).parent, self.folder / "program.vmfb"
        call(tools / "iree-compile", self.program, "--iree-hal-target-device=vulkan", "-o", module)
        flags = ["--device=vulkan", f"--module={module}", "--function=main"]
        flags += [f"--input=@{path}" for path in self.inputs]
        outputs = [self.folder / f"output_{number}.npy" for number in range(len(self.expected))]
        call(tools / "iree-run-module", *flags, *(f"--output=@{path}" for path in outputs))
        self.check([np.load(path) for path in outputs])
        flags += ["--benchmark_format=json", "--time_unit=ms", "--benchmark_min_warmup_time=0.2"]
        return float(json.loads(call(tools / "iree-benchmark-module", *flags))["benchmarks"][0]["real_time"]) / 1e3
