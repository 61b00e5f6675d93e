"""Continues a text with GPT-2 through `gantry.jit`. Needs `pip install huggingface_hub safetensors 'tokenizers>=1'`.

The first run downloads OpenAI's published weights (550 MB, MIT licence) from Hugging Face.
"""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import gantry

Weights = dict[str, Any]
# Each layer's keys and values so far, as [head, position, feature].
Cache = list[tuple[Any, Any]]

HEAD_FEATURES = 64


def normalize(w: Weights, name: str, x: Array) -> Array:
    result: Array = jax.nn.standardize(x, epsilon=1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]
    return result


def linear(w: Weights, name: str, x: Array) -> Array:
    result: Array = x @ w[f"{name}.weight"] + w[f"{name}.bias"]
    return result


def next_token(w: Weights, cache: Cache, tokens: Array, start: Array) -> tuple[Cache, Array]:
    """Reads `tokens`, which stand from position `start` on, and picks the likeliest one to follow."""
    positions = start + jnp.arange(tokens.size)
    x = w["wte.weight"][tokens] + w["wpe.weight"][positions]
    updated = []
    for layer, (keys, values) in enumerate(cache):
        with jax.named_scope(f"layer_{layer}"):
            projected = linear(w, f"h.{layer}.attn.c_attn", normalize(w, f"h.{layer}.ln_1", x))
            q, k, v = projected.reshape(tokens.size, 3, -1, HEAD_FEATURES).transpose(1, 2, 0, 3)
            keys = jax.lax.dynamic_update_slice_in_dim(keys, k, start, 1)
            values = jax.lax.dynamic_update_slice_in_dim(values, v, start, 1)
            updated.append((keys, values))
            visible = jnp.arange(keys.shape[1]) <= positions[:, None]
            attention = jax.nn.softmax(jnp.where(visible, q @ keys.mT * HEAD_FEATURES**-0.5, -jnp.inf))
            x += linear(w, f"h.{layer}.attn.c_proj", (attention @ values).swapaxes(0, 1).reshape(x.shape))
            hidden = jax.nn.gelu(linear(w, f"h.{layer}.mlp.c_fc", normalize(w, f"h.{layer}.ln_2", x)))
            x += linear(w, f"h.{layer}.mlp.c_proj", hidden)
    return updated, jnp.argmax(w["wte.weight"] @ normalize(w, "ln_f", x[-1]))


def generate(compiled: Callable[..., Any], w: Weights, prompt: list[int], count: int) -> Iterator[int]:
    """It is compiled twice, for the prompt and for one token. The cache never leaves the device."""
    layers = sum(name.endswith("ln_1.weight") for name in w)
    shape = (w["wte.weight"].shape[1] // HEAD_FEATURES, len(prompt) + count, HEAD_FEATURES)
    cache = [(np.zeros(shape, np.float32), np.zeros(shape, np.float32)) for _ in range(layers)]
    tokens, start = prompt, 0
    for _ in range(count):
        cache, token = compiled(w, cache, np.array(tokens), start)
        tokens, start = [int(token)], start + len(tokens)
        yield tokens[0]


def main() -> None:
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt", nargs="?", default="The best way to learn a new language is")
    parser.add_argument("--tokens", type=int, default=30, help="how many to generate")
    parser.add_argument("--backend", default="auto", choices=["auto", "gpu", "cpu"])
    parser.add_argument(
        "--model", default="openai-community/gpt2", help="a Hugging Face model, or a folder of its files"
    )
    options = parser.parse_args()

    def fetch(name: str) -> str:
        folder = Path(options.model)
        return str(folder / name) if folder.is_dir() else hf_hub_download(options.model, name)

    tokenizer = Tokenizer.from_file(fetch("tokenizer.json")).compile()
    saved = load_file(fetch("model.safetensors"))
    w = {name.removeprefix("transformer."): gantry.device_put(saved.pop(name), options.backend) for name in list(saved)}
    prompt, longest = tokenizer.encode(options.prompt).ids, len(w["wpe.weight"])
    if not prompt or len(prompt) + options.tokens > longest:
        parser.error(f"the prompt must not be empty, and with --tokens must be at most {longest} tokens")

    compiled = gantry.jit(next_token, donate_argnames="cache", backend=options.backend)
    generated, times = [], []
    for token in generate(compiled, w, prompt, options.tokens):
        generated.append(token)
        times.append(time.perf_counter())
    print(options.prompt + tokenizer.decode(generated))
    if len(times) > 2:
        print(f"{(len(times) - 2) / (times[-1] - times[1]):.1f} tokens a second, after compiling", file=sys.stderr)


if __name__ == "__main__":
    main()
