"""Fills in the `// expect` comments of file tests with what XLA computes: `python tests/record.py FILE…`.

The format is described in `tests/src/file.rs`. An instruction gets one comment for each group of types that agree.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax
import ml_dtypes
import numpy as np
from jax.extend.backend import get_compile_options
from jax.interpreters import mlir
from jaxlib import _hlo, _jax, lapack
from jaxlib.mlir import ir

DIRECTIVE = re.compile(r"\s*// ([a-z-]+)((?: \S+)*?):(.*)")
REAL_PART = {"c64": "f32", "c128": "f64", "complex<f32>": "f32", "complex<f64>": "f64"}


def directives(lines: list[str], keyword: str, type_name: str) -> Iterator[tuple[int, str]]:
    """Each comment of a kind that applies to the type, after the number of the line of code above it."""
    code = 0
    for number, line in enumerate(lines):
        match = DIRECTIVE.match(line)
        if not line.strip().startswith("//"):
            code = number
        elif match and match[1] == keyword and type_name in (match[2].split() or [type_name]):
            yield code, match[3].strip()


def is_float(dtype: np.dtype[Any]) -> bool:
    return bool(jax.numpy.issubdtype(dtype, np.floating))


def array(text: str, aval: Any) -> np.ndarray:
    part = np.dtype(aval.dtype.type(0).real.dtype) if aval.dtype.kind == "c" else aval.dtype
    info: Any = ml_dtypes.finfo(part) if is_float(part) else ml_dtypes.iinfo(np.uint8 if part.kind == "b" else part)
    words = [{"min": info.min, "max": info.max}.get(word, word) for word in text.split()]
    if is_float(part):
        values = np.array([float(word) for word in words]).astype(part)
    else:
        values = np.array([int(word) % 2**64 for word in words], np.uint64).astype(part)
    count = aval.size * aval.dtype.itemsize // part.itemsize
    return np.resize(values, count).view(aval.dtype).reshape(aval.shape)


def spell(result: np.ndarray) -> Iterator[str]:
    flat = np.ascontiguousarray(result).reshape(-1)
    flat = flat.view(flat.real.dtype) if flat.dtype.kind == "c" else flat
    for value in flat:
        if not is_float(flat.dtype):
            yield str(int(value))
            continue
        # The fewest digits that give the same value back.
        texts = (f"{float(value):.{digits}g}" for digits in range(1, 18))
        text = next((text for text in texts if flat.dtype.type(float(text)) == value), "nan")
        yield f"{float(value):.0f}" if 1 <= abs(float(value)) < 1e7 and float(value) % 1 == 0 else text


def program(lines: list[str], wanted: list[int]) -> tuple[Any, list[int]]:
    """The module with the instructions of these lines as its results, and how many arrays each has."""
    text = "\n".join(line for line in lines if not line.strip().startswith("//"))
    names = [lines[number].split()[0] for number in wanted]
    if "func.func" in text:
        types = ", ".join(re.findall(r"tensor<\S*>", lines[number])[-1] for number in wanted)
        text = re.sub(r"(@main\(.*\)) \{", rf"\1 -> ({types}) {{", text)
        return f" return {', '.join(names)} : {types}".join(text.rsplit(" return", 1)), [1] * len(wanted)
    text = f"{text.rstrip().removesuffix('}')} ROOT results = tuple({', '.join(names)}) }}"
    counts = [re.split(r" [a-z-]+\(", lines[number])[0].count("[") for number in wanted]
    return _jax.mlir.hlo_to_stablehlo(_hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()), counts


def compute(lines: list[str], type_name: str, wanted: list[int]) -> Iterator[str]:
    lines = [line.replace("$T", type_name).replace("$R", REAL_PART.get(type_name, type_name)) for line in lines]
    code, counts = program(lines, wanted)
    device = jax.devices("cpu")[0]
    options = get_compile_options(1, 1, env_options_overrides={"xla_allow_excess_precision": False})
    with mlir.make_ir_context():
        executable = device.client.compile_and_load(ir.Module.parse(code), _jax.DeviceList((device,)), options)
    shapes = executable.hlo_modules()[0].as_serialized_hlo_module_proto()
    parameters = _hlo.XlaComputation(shapes).program_shape().parameter_shapes()
    avals = [jax.ShapeDtypeStruct(shape.dimensions(), shape.numpy_dtype()) for shape in parameters]
    given = [text for _, text in directives(lines, "given", type_name)]
    inputs = [jax.device_put(array(text, aval), device) for text, aval in zip(given, avals, strict=True)]
    results = iter(executable.execute(inputs))
    for count in counts:
        yield " ".join(word for _ in range(count) for word in spell(np.asarray(next(results))))


def record(path: Path) -> None:
    lines = re.sub(r"// expect\b.*", "// expect:", path.read_text()).splitlines()
    types = next((text.split() for _, text in directives(lines, "types", "")), [""])
    found: dict[int, dict[str, list[str]]] = {}
    for type_name in types:
        required = {code for code, _ in directives(lines, "require", type_name)}
        wanted = sorted({code for code, _ in directives(lines, "expect", type_name)} - required)
        for code, values in zip(wanted, compute(lines, type_name, wanted) if wanted else [], strict=True):
            found.setdefault(code, {}).setdefault(values, []).append(type_name)
    output, code = [], 0
    for number, line in enumerate(lines):
        code = code if line.strip().startswith("//") else number
        if line.strip() != "// expect:":
            output.append(line)
            continue
        for values, names in found.pop(code, {}).items():
            limit = "" if names == types else f" {' '.join(names)}"
            output.append(f"{line.removesuffix(':')}{limit}: {values}".rstrip())
    path.write_text("\n".join(output) + "\n")


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    lapack.prepare_lapack_call("getrf_ffi", np.float32)
    np.seterr(over="ignore", invalid="ignore")
    for argument in sys.argv[1:]:
        record(Path(argument))
