"""The JAX programs behind the example files. `export.py` writes them out."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Weights = dict[str, Any]


@dataclass
class Example:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    donated: tuple[int, ...] = ()
    stablehlo: bool = False


def linear(p: Weights, x: Array) -> Array:
    y: Array = x @ p["w"] + p["b"]
    return y


def mlp(layers: list[Weights], x: Array) -> Array:
    for index, layer in enumerate(layers[:-1]):
        with jax.named_scope(f"layer_{index}"):
            x = jax.nn.relu(linear(layer, x))
    return linear(layers[-1], x)


def softmax(x: Array) -> Array:
    exponentials = jnp.exp(x - x.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def attention(q: Array, k: Array, v: Array) -> Array:
    """Causal attention over arrays of [batch, position, head, feature]."""
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5
    visible = jnp.tri(q.shape[1], dtype=bool)
    weights = jax.nn.softmax(jnp.where(visible, scores, -1e30))
    return jnp.einsum("bhqk,bkhd->bqhd", weights, v)


def towers(weights: list[list[Array]], x: Array) -> Array:
    """Independent chains of small products, which streams can overlap."""
    total = jnp.zeros_like(x)
    for index, tower in enumerate(weights):
        with jax.named_scope(f"tower_{index}"):
            hidden = x
            for w in tower:
                hidden = jnp.tanh(hidden @ w)
        total += hidden
    return total


def convolve(x: Array, w: Array) -> Array:
    return jax.nn.relu(lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")))


def inception(blocks: list[Weights], x: Array) -> Array:
    """Blocks of four branches each."""
    for index, p in enumerate(blocks):
        with jax.named_scope(f"block_{index}"):
            point = convolve(x, p["point"])
            near = convolve(convolve(x, p["near_in"]), p["near"])
            far = convolve(convolve(x, p["far_in"]), p["far"])
            pooled = lax.reduce_window(x, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 1, 1, 1), "SAME")
            x = jnp.concatenate([point, near, far, convolve(pooled, p["pool"])], -1)
    return x


def lstm(p: Weights, sequence: Array) -> Array:
    """A counted loop over the first axis."""

    def cell(state: tuple[Array, Array], x: Array) -> tuple[tuple[Array, Array], Array]:
        hidden, memory = state
        admit, keep, candidate, emit = jnp.split(linear(p, jnp.concatenate([x, hidden], -1)), 4, -1)
        memory = jax.nn.sigmoid(keep) * memory + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
        hidden = jax.nn.sigmoid(emit) * jnp.tanh(memory)
        return (hidden, memory), hidden

    start = jnp.zeros((sequence.shape[1], p["b"].size // 4))
    return lax.scan(cell, (start, start), sequence)[1]


def cross_entropy(logits: Array, labels: Array) -> Array:
    log_probabilities = jax.nn.log_softmax(logits)
    return -(log_probabilities * jax.nn.one_hot(labels, logits.shape[-1])).sum(-1).mean()


def train_step(layers: list[Weights], velocity: list[Weights], x: Array, labels: Array) -> tuple[Any, Any, Array]:
    """Gradient descent with momentum. The first two arguments are donated, so they are updated in place."""
    loss, gradients = jax.value_and_grad(lambda layers: cross_entropy(mlp(layers, x), labels))(layers)
    with jax.named_scope("update"):
        velocity = jax.tree.map(lambda v, g: 0.9 * v + g, velocity, gradients)
        layers = jax.tree.map(lambda p, v: p - 0.01 * v, layers, velocity)
    return layers, velocity, loss


def normalize(gain: Array, x: Array) -> Array:
    return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * gain


def transformer(p: Weights, tokens: Array) -> Array:
    x = p["embedding"][tokens] + p["position"]
    for index, block in enumerate(p["blocks"]):
        with jax.named_scope(f"block_{index}"):
            with jax.named_scope("attention"):
                qkv = linear(block["qkv"], normalize(block["gain_1"], x))
                q, k, v = (part.reshape(*tokens.shape, 4, -1) for part in jnp.split(qkv, 3, -1))
                x += linear(block["out"], attention(q, k, v).reshape(x.shape))
            with jax.named_scope("mlp"):
                hidden = jax.nn.gelu(linear(block["up"], normalize(block["gain_2"], x)))
                x += linear(block["down"], hidden)
    logits: Array = normalize(p["gain"], x) @ p["embedding"].T
    return logits


def transformer_train(p: Weights, tokens: Array) -> tuple[Array, Weights]:
    """The loss of a small language model, and its gradients."""
    return jax.value_and_grad(lambda p: cross_entropy(transformer(p, tokens[:, :-1]), tokens[:, 1:]))(p)


def f32(*dims: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(dims, jnp.float32)


def s32(*dims: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(dims, jnp.int32)


def dense(fan_in: int, fan_out: int) -> Weights:
    return {"w": f32(fan_in, fan_out), "b": f32(fan_out)}


CLASSIFIER = [dense(*widths) for widths in pairwise([784, 256, 128, 10])]
TOWERS = [[f32(*widths) for widths in pairwise([128, hidden, hidden, 128])] for hidden in (96, 160, 224, 288)]
INCEPTION_BLOCK = {
    "point": f32(1, 1, 96, 24),
    "near_in": f32(1, 1, 96, 32),
    "near": f32(3, 3, 32, 40),
    "far_in": f32(1, 1, 96, 8),
    "far": f32(5, 5, 8, 16),
    "pool": f32(1, 1, 96, 16),
}
TRANSFORMER_BLOCK = {
    "gain_1": f32(128),
    "qkv": dense(128, 384),
    "out": dense(128, 128),
    "gain_2": f32(128),
    "up": dense(128, 512),
    "down": dense(512, 128),
}
TRANSFORMER = {
    "embedding": f32(4096, 128),
    "position": f32(128, 128),
    "blocks": [TRANSFORMER_BLOCK] * 2,
    "gain": f32(128),
}

EXAMPLES = [
    Example(mlp, (CLASSIFIER, f32(128, 784))),
    Example(softmax, (f32(512, 1024),), stablehlo=True),
    Example(attention, (f32(2, 256, 4, 64),) * 3),
    Example(towers, (TOWERS, f32(32, 128))),
    Example(inception, ([INCEPTION_BLOCK] * 2, f32(1, 28, 28, 96))),
    Example(lstm, (dense(192, 512), f32(32, 8, 64))),
    Example(train_step, (CLASSIFIER, CLASSIFIER, f32(128, 784), s32(128)), donated=(0, 1)),
    Example(transformer_train, (TRANSFORMER, s32(4, 129))),
]
