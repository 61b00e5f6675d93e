"""Runs the programs of `jax_programs.py` with the `gantry` command, and compares the results with JAX's."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
from jax_programs import PROGRAMS

TOLERANCE = {"bfloat16": 2e-2, "float16": 4e-3, "float32": 1e-4, "complex64": 1e-4, "float64": 1e-9, "complex128": 1e-9}
FORMS = ("program.mlir", "program.hlo", "optimized.hlo")


def export(name: str, folder: Path) -> None:
    function, *arguments = PROGRAMS[name]
    with jax.enable_x64(name.endswith("f64")):
        arrays = [jax.numpy.asarray(argument) for argument in arguments]
        lowered = jax.jit(function, keep_unused=True).lower(*arrays)
        compiled = lowered.compile()
        folder.mkdir(parents=True, exist_ok=True)
        for form, text in zip(FORMS, (lowered.as_text(), lowered.as_text("hlo"), compiled.as_text()), strict=True):
            (folder / form).write_text(text or "")
        np.savez(folder / "inputs.npz", *arrays)
        np.savez(folder / "expected.npz", *jax.tree.leaves(compiled(*arrays)))


def load(path: Path) -> list[np.ndarray]:
    with np.load(path) as archive:
        return [array.view(jax.numpy.bfloat16) if array.dtype.kind == "V" else array for array in archive.values()]


def difference(got: np.ndarray, expected: np.ndarray) -> str | None:
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"is {got.dtype}{got.shape}, not {expected.dtype}{expected.shape}"
    tolerance = TOLERANCE.get(expected.dtype.name)
    if tolerance is None:
        return None if np.array_equal(got, expected) else f"differs in {(got != expected).sum()} places"
    got, expected = got.astype(complex), expected.astype(complex)
    finite = np.isfinite(expected)
    if not np.array_equal(got[~finite], expected[~finite], equal_nan=True):
        return "differs where it should not be finite"
    error, size = np.linalg.norm((got - expected)[finite]), np.linalg.norm(expected[finite])
    return None if error <= tolerance * size else f"has a relative error of {error / size:.1e}"


def fault(folder: Path, form: str, backend: str) -> str | None:
    outputs = folder / "outputs.npz"
    command = [os.environ.get("GANTRY", "target/release/gantry"), "run", str(folder / form), "--backend", backend]
    command += ["--inputs", str(folder / "inputs.npz"), "--outputs", str(outputs)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return " ".join(done.stderr.split())[:300] or f"exit status {done.returncode}"
    pairs = enumerate(zip(load(outputs), load(folder / "expected.npz"), strict=True))
    return "; ".join(f"result {number} {why}" for number, pair in pairs if (why := difference(*pair))) or None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="the programs to run; by default all")
    parser.add_argument("--backend", default="cpu", choices=["gpu", "cpu", "reference"])
    parser.add_argument("--form", default=FORMS[0], choices=FORMS)
    parser.add_argument("--keep", type=Path, help="a folder to keep the exported programs in, and to reuse them from")
    options = parser.parse_args()
    names, failed = options.names or list(PROGRAMS), 0
    with tempfile.TemporaryDirectory() as scratch:
        for name in names:
            folder = (options.keep or Path(scratch)) / name
            if not (folder / "expected.npz").exists():
                export(name, folder)
            if why := fault(folder, options.form, options.backend):
                failed += 1
                print(f"{name}: {why}", flush=True)
    print(f"{len(names) - failed} of {len(names)} programs agree with JAX")
    return int(failed > 0)


if __name__ == "__main__":
    with np.errstate(invalid="ignore"):
        sys.exit(main())
