"""Gradients and optimiser steps."""

from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from .layers import (
    Builder,
    Rng,
    Weights,
    Workload,
    conv,
    cross_entropy,
    dense,
    filters,
    gpt_hidden,
    gpt_weights,
    linear,
    max_pool,
    normal,
)


def mlp_train(rng: Rng) -> Workload:
    def loss(layers: list[Weights], x: Any, labels: Any) -> Any:
        for layer in layers[:-1]:
            x = jnp.tanh(linear(layer, x))
        return cross_entropy(linear(layers[-1], x), labels)

    def adam(layers: list[Weights], mean: Any, variance: Any, x: Any, labels: Any) -> Any:
        value, gradients = jax.value_and_grad(loss)(layers, x, labels)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradients)
        variance = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, variance, gradients)
        layers = jax.tree.map(lambda p, m, v: p - 1e-3 * m / (jnp.sqrt(v) + 1e-8), layers, mean, variance)
        return value, layers, mean, variance

    layers = [dense(rng, *widths) for widths in pairwise([784, 512, 512, 10])]
    mean = jax.tree.map(lambda p: normal(rng, *p.shape, scale=0.01), layers)
    variance = jax.tree.map(lambda m: m * m + np.float32(1e-4), mean)
    return adam, (layers, mean, variance, normal(rng, 256, 784), rng.integers(0, 10, 256, np.int32))


def transformer_train(rng: Rng) -> Workload:
    def loss(p: Weights, tokens: Any) -> Any:
        return cross_entropy(gpt_hidden(p, tokens[:, :-1], heads=4) @ p["wte"].T, tokens[:, 1:])

    return jax.value_and_grad(loss), (gpt_weights(rng, 4, 256, 2048, 128), rng.integers(0, 2048, (4, 129), np.int32))


def cnn_train(rng: Rng) -> Workload:
    """With batch statistics and pooling."""

    def loss(p: Any, x: Any, labels: Any) -> Any:
        for w in p[:-1]:
            x = max_pool(jnp.tanh(jax.nn.standardize(conv(x, w), (0, 1, 2))), 2, 2)
        return cross_entropy(linear(p[-1], x.reshape(len(x), -1)), labels)

    weights = [*(filters(rng, 3, *pair) for pair in pairwise([3, 32, 64, 64])), dense(rng, 1024, 10)]
    return jax.value_and_grad(loss), (weights, normal(rng, 16, 32, 32, 3), rng.integers(0, 10, 16, np.int32))


def gru_train(rng: Rng) -> Workload:
    def loss(p: Any, xs: Any) -> Any:
        def cell(h: Any, x: Any) -> Any:
            update, reset = jnp.split(jax.nn.sigmoid(linear(p[0], jnp.concatenate([x, h], -1))), 2, -1)
            h = (1 - update) * h + update * jnp.tanh(linear(p[1], jnp.concatenate([x, reset * h], -1)))
            return h, h

        return (lax.scan(cell, jnp.zeros((24, 160)), xs)[1] ** 2).mean()

    return jax.value_and_grad(loss), ([dense(rng, 224, 320), dense(rng, 224, 160)], normal(rng, 40, 24, 64))


def autoencoder_train(rng: Rng) -> Workload:
    """A variational one, with dropout and gradients clipped by their global norm."""

    def loss(p: Any, key: Any, x: Any) -> Any:
        drop, draw = jax.random.split(jax.random.wrap_key_data(key))
        hidden = jax.nn.softplus(linear(p[0], x)) * jax.random.bernoulli(drop, 0.9, (128, 400))
        mean, spread = jnp.split(linear(p[1], hidden), 2, -1)
        z = mean + jnp.exp(spread / 2) * jax.random.normal(draw, mean.shape)
        logits = linear(p[3], jax.nn.softplus(linear(p[2], z)))
        return (jax.nn.softplus(logits) - x * logits).sum() + (mean**2 + jnp.exp(spread) - spread).sum() / 2

    def step(p: Any, key: Any, x: Any) -> Any:
        gradients = jax.grad(loss)(p, key, x)
        norm = jnp.sqrt(sum((g * g).sum() for g in jax.tree.leaves(gradients)))
        return jax.tree.map(lambda w, g: w - g / jnp.maximum(norm, 1), p, gradients)

    weights = [dense(rng, *widths) for widths in [(784, 400), (400, 40), (20, 400), (400, 784)]]
    return step, (weights, np.array([3, 5], np.uint32), rng.random((128, 784), np.float32))


def embedding_train(rng: Rng) -> Workload:
    def loss(table: Any, head: Weights, ids: Any, labels: Any) -> Any:
        return cross_entropy(linear(head, table[ids].mean(1)), labels)

    ids, labels = rng.integers(0, 30_000, (512, 40), np.int32), rng.integers(0, 20, 512, np.int32)
    return jax.grad(loss, (0, 1)), (normal(rng, 30_000, 96), dense(rng, 96, 20), ids, labels)


ALL: list[Builder] = [mlp_train, transformer_train, cnn_train, gru_train, autoencoder_train, embedding_train]
