"""Programs of one kernel, or a few."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .layers import Builder, Rng, Workload, layer_norm, norm_weights, normal


def elementwise(rng: Rng) -> Workload:
    return (lambda x, y: jax.nn.gelu(x * y + 1) - jnp.exp(-y * y)), (normal(rng, 2048, 2048), normal(rng, 2048, 2048))


def softmax(rng: Rng) -> Workload:
    return jax.nn.softmax, (normal(rng, 4096, 1024, scale=4),)


def layernorm(rng: Rng) -> Workload:
    return layer_norm, (norm_weights(rng, 768), normal(rng, 4096, 768))


def column_sums(rng: Rng) -> Workload:
    return (lambda x: (x.sum(0), (x * x).sum(0), x.argmax(0))), (normal(rng, 4099, 1021),)


def transpose(rng: Rng) -> Workload:
    return (lambda x: x.transpose(2, 0, 1) + 1), (normal(rng, 64, 256, 256),)


def matmul(rng: Rng) -> Workload:
    return jnp.matmul, (normal(rng, 1024, 1024), normal(rng, 1024, 1024))


def odd_matmul(rng: Rng) -> Workload:
    return (lambda a, b: a @ b.T), (normal(rng, 771, 1033), normal(rng, 517, 1033))


def small_matmuls(rng: Rng) -> Workload:
    return jnp.matmul, (normal(rng, 2048, 12, 20), normal(rng, 2048, 20, 9))


def matvec(rng: Rng) -> Workload:
    return (lambda a, x: jnp.tanh(a @ x) @ a), (normal(rng, 3000, 2500, scale=0.02), normal(rng, 2500))


def attention(rng: Rng) -> Workload:
    return jax.nn.dot_product_attention, tuple(normal(rng, 1, 512, 8, 64) for _ in range(3))


def sample_top_k(rng: Rng) -> Workload:
    def sample(key: Any, logits: Any) -> Any:
        values, indices = lax.top_k(logits, 40)
        noisy = values + jax.random.gumbel(jax.random.wrap_key_data(key), values.shape)
        return noisy, indices, jnp.cumsum(jnp.sort(jax.nn.softmax(logits), -1), -1)

    return sample, (np.array([7, 11], np.uint32), normal(rng, 16, 8192, scale=3))


def long_sort(rng: Rng) -> Workload:
    return jnp.argsort, (normal(rng, 300_000),)


def histogram(rng: Rng) -> Workload:
    return (lambda x: jnp.bincount(x, length=1000)), (rng.integers(0, 1000, 2_000_000, np.int32),)


def group_norm(rng: Rng) -> Workload:
    def normalize(gain: Any, x: Any) -> Any:
        return jax.nn.silu(jax.nn.standardize(x.reshape(4, 64, 64, 16, 8), (1, 2, 4)).reshape(x.shape) * gain)

    return normalize, (normal(rng, 128), normal(rng, 4, 64, 64, 128))


def spectrum(rng: Rng) -> Workload:
    return (lambda x: abs(jnp.fft.rfft(x * jnp.hanning(512))) ** 2), (normal(rng, 2000, 512),)


ALL: list[Builder] = [
    elementwise,
    softmax,
    layernorm,
    column_sums,
    transpose,
    matmul,
    odd_matmul,
    small_matmuls,
    matvec,
    attention,
    sample_top_k,
    long_sort,
    histogram,
    group_norm,
    spectrum,
]
