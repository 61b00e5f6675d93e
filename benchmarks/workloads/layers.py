"""Weights and layers that several workloads use."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Rng = np.random.Generator
Workload = tuple[Callable[..., Any], tuple[Any, ...]]
Builder = Callable[[Rng], Workload]
Weights = dict[str, Any]


def normal(rng: Rng, *shape: int, scale: float = 1.0) -> Any:
    return rng.standard_normal(shape, dtype=np.float32) * np.float32(scale)


def dense(rng: Rng, fan_in: int, fan_out: int) -> Weights:
    return {"w": normal(rng, fan_in, fan_out, scale=fan_in**-0.5), "b": normal(rng, fan_out, scale=0.02)}


def norm_weights(rng: Rng, width: int) -> Weights:
    return {"g": 1 + normal(rng, width, scale=0.1), "b": normal(rng, width, scale=0.1)}


def filters(rng: Rng, size: int, fan_in: int, fan_out: int) -> Any:
    return normal(rng, size, size, fan_in, fan_out, scale=(2 / (size * size * fan_in)) ** 0.5)


def linear(p: Weights, x: Any) -> Any:
    return x @ p["w"] + p["b"]


def layer_norm(p: Weights, x: Any) -> Any:
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * p["g"] + p["b"]


def conv(x: Any, w: Any, stride: int = 1, groups: int = 1) -> Any:
    return lax.conv_general_dilated(
        x, w, (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"), feature_group_count=groups
    )


def max_pool(x: Any, size: int, stride: int) -> Any:
    return lax.reduce_window(x, -jnp.inf, lax.max, (1, size, size, 1), (1, stride, stride, 1), "SAME")


def cross_entropy(logits: Any, labels: Any) -> Any:
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[..., None], -1).mean()


def block_weights(rng: Rng, width: int) -> Weights:
    return {
        "ln_1": norm_weights(rng, width),
        "qkv": dense(rng, width, 3 * width),
        "out": dense(rng, width, width),
        "ln_2": norm_weights(rng, width),
        "up": dense(rng, width, 4 * width),
        "down": dense(rng, 4 * width, width),
    }


def block(p: Weights, x: Any, heads: int, is_causal: bool) -> Any:
    qkv = linear(p["qkv"], layer_norm(p["ln_1"], x))
    q, k, v = (part.reshape(*x.shape[:2], heads, -1) for part in jnp.split(qkv, 3, -1))
    x += linear(p["out"], jax.nn.dot_product_attention(q, k, v, is_causal=is_causal).reshape(x.shape))
    return x + linear(p["down"], jax.nn.gelu(linear(p["up"], layer_norm(p["ln_2"], x))))


def gpt_weights(rng: Rng, layers: int, width: int, vocabulary: int, positions: int) -> Weights:
    return {
        "wte": normal(rng, vocabulary, width, scale=0.05),
        "wpe": normal(rng, positions, width, scale=0.05),
        "blocks": [block_weights(rng, width) for _ in range(layers)],
        "ln_f": norm_weights(rng, width),
    }


def gpt_hidden(p: Weights, tokens: Any, heads: int) -> Any:
    x = p["wte"][tokens] + p["wpe"][: tokens.shape[1]]
    for weights in p["blocks"]:
        x = block(weights, x, heads, is_causal=True)
    return layer_norm(p["ln_f"], x)
