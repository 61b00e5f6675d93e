"""Writes each program of `programs.py` beside this file, with its source lines. Needs only JAX."""

from pathlib import Path

import jax

from programs import EXAMPLES, Example


def export(example: Example) -> None:
    lowered = jax.jit(example.function, donate_argnums=example.donated, keep_unused=True).lower(*example.arguments)
    dialect, suffix = ("stablehlo", "mlir") if example.stablehlo else ("hlo", "hlo")
    path = Path(__file__).with_name(f"{example.function.__name__}.{suffix}")
    path.write_text(lowered.as_text(dialect, debug_info=True).rstrip() + "\n")


if __name__ == "__main__":
    # File names without their folders, so that the text is the same on every machine.
    jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
    for example in EXAMPLES:
        export(example)
