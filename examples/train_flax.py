"""Trains a small Flax classifier with Optax through `gantry.jit`. Needs `pip install flax optax`."""

import argparse
import functools
from collections.abc import Callable, Iterator
from typing import Any

import flax.linen as nn
import jax
import numpy as np
import optax
from numpy.typing import NDArray

import gantry

CLASSES = 3


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, points: jax.Array) -> jax.Array:
        for _ in range(2):
            points = nn.gelu(nn.LayerNorm()(nn.Dense(64)(points)))
        return nn.Dense(CLASSES)(points)


MODEL = Classifier()
OPTIMIZER = optax.adamw(1e-2)


def spirals(random: np.random.Generator, count: int = 256) -> tuple[NDArray[Any], NDArray[Any]]:
    """Points on interleaved spirals, and which spiral each is on."""
    labels = random.integers(CLASSES, size=count)
    radius = random.uniform(0.1, 1, count)
    angle = 5 * radius + 2 * np.pi * labels / CLASSES + random.normal(0, 0.15, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], -1), labels


def step(weights: Any, state: Any, points: jax.Array, labels: jax.Array) -> tuple[Any, Any, jax.Array]:
    def loss_of(weights: Any) -> Any:
        return optax.softmax_cross_entropy_with_integer_labels(MODEL.apply(weights, points), labels).mean()

    loss, gradients = jax.value_and_grad(loss_of)(weights)
    updates, state = OPTIMIZER.update(gradients, state, weights)
    return optax.apply_updates(weights, updates), state, loss


def train(jit: Callable[..., Any], steps: int) -> Iterator[float]:
    """Yields each step's loss. `jit` may be `gantry.jit` or `jax.jit`."""
    random = np.random.default_rng(0)
    weights = MODEL.init(jax.random.key(0), np.zeros((1, 2), np.float32))
    state = OPTIMIZER.init(weights)
    # The weights and the optimiser's state stay on the device, and are updated in place.
    compiled = jit(step, donate_argnums=(0, 1))
    for _ in range(steps):
        weights, state, loss = compiled(weights, state, *spirals(random))
        yield float(loss)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto", choices=["auto", "gpu", "cpu"])
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    for number, loss in enumerate(train(functools.partial(gantry.jit, backend=options.backend), options.steps), 1):
        if number == 1 or number % 20 == 0:
            print(f"step {number:4}  loss {loss:.4f}")
