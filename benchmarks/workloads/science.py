"""Simulations, solvers and statistics."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import cho_solve

from .layers import Builder, Rng, Workload, normal


def heat(rng: Rng) -> Workload:
    def step(_: Any, u: Any) -> Any:
        neighbours = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]
        return u.at[1:-1, 1:-1].add(0.2 * (neighbours - 4 * u[1:-1, 1:-1]))

    return (lambda u: lax.fori_loop(0, 50, step, u)), (normal(rng, 512, 512),)


def waves(rng: Rng) -> Workload:
    """On a periodic grid of three dimensions."""

    def step(_: Any, state: Any) -> Any:
        before, now = state
        laplacian = sum(jnp.roll(now, shift, axis) for shift in (-1, 1) for axis in range(3)) - 6 * now
        return now, 2 * now - before + 0.1 * laplacian

    return (lambda u: lax.fori_loop(0, 20, step, (u, u))[1]), (normal(rng, 64, 64, 64),)


def nbody(rng: Rng) -> Workload:
    def accelerations(position: Any, mass: Any) -> Any:
        offset = position[None] - position[:, None]
        return (offset * (mass * ((offset * offset).sum(-1) + 0.01) ** -1.5)[..., None]).sum(1)

    return accelerations, (normal(rng, 2048, 3), np.abs(normal(rng, 2048)))


def option_price(rng: Rng) -> Workload:
    def price(key: Any) -> Any:
        paths = jnp.exp(jnp.cumsum(0.02 * jax.random.normal(jax.random.wrap_key_data(key), (10_000, 100)), 1))
        return jnp.maximum(paths.mean(1) - 1, 0).mean()

    return price, (rng.integers(0, 100, 2, np.uint32),)


def k_means(rng: Rng) -> Workload:
    def step(points: Any, centres: Any) -> Any:
        nearest = ((points[:, None] - centres) ** 2).sum(-1).argmin(1)
        return jax.ops.segment_sum(points, nearest, 50) / jnp.maximum(jnp.bincount(nearest, length=50), 1)[:, None]

    return step, (normal(rng, 20_000, 16), normal(rng, 50, 16))


def conjugate_gradients(rng: Rng) -> Workload:
    """A loop whose trip count depends on the data."""

    def solve(b: Any) -> Any:
        def apply(u: Any) -> Any:
            padded = jnp.pad(u, 1)
            return 4.1 * u - padded[2:, 1:-1] - padded[:-2, 1:-1] - padded[1:-1, 2:] - padded[1:-1, :-2]

        return jax.scipy.sparse.linalg.cg(apply, b, tol=1e-6)[0]

    return solve, (normal(rng, 256, 256),)


def gaussian_process(rng: Rng) -> Workload:
    def fit(x: Any, y: Any) -> Any:
        factor = jnp.linalg.cholesky(jnp.exp(-((x[:, None] - x) ** 2).sum(-1) / 2) + jnp.eye(len(x)))
        return cho_solve((factor, True), y), jnp.log(jnp.diag(factor)).sum()

    return fit, (normal(rng, 500, 4), normal(rng, 500))


def hidden_markov(rng: Rng) -> Workload:
    """A long loop of tiny steps."""

    def likelihood(transitions: Any, emissions: Any) -> Any:
        def step(belief: Any, emission: Any) -> Any:
            return jax.nn.logsumexp(belief[:, None] + transitions, 0) + emission, None

        return lax.scan(step, emissions[0], emissions[1:])[0]

    return likelihood, (normal(rng, 48, 48), normal(rng, 500, 48))


ALL: list[Builder] = [heat, waves, nbody, option_price, k_means, conjugate_gradients, gaussian_process, hidden_markov]
