"""The example programs give JAX's results."""

import functools

import jax
import numpy as np

import gantry
import generate_gpt2
import train_flax

STEPS = 12


@functools.cache
def losses_in_jax():
    return list(train_flax.train(jax.jit, STEPS))


def test_flax_trains_as_in_jax(backend):
    losses = list(train_flax.train(functools.partial(gantry.jit, backend=backend), STEPS))
    np.testing.assert_allclose(losses, losses_in_jax(), rtol=1e-3)
    assert losses[-1] < 0.9 * losses[0]


def small_gpt2(width=128, vocabulary=50):
    random = np.random.default_rng(0)
    shapes = {"wte.weight": (vocabulary, width), "wpe.weight": (16, width)}
    layers = {"ln_f": (width,), "h.0.ln_1": (width,), "h.0.ln_2": (width,)}
    layers |= {"h.0.attn.c_attn": (width, 3 * width), "h.0.attn.c_proj": (width, width)}
    layers |= {"h.0.mlp.c_fc": (width, width), "h.0.mlp.c_proj": (width, width)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    # Large positions keep it from repeating one token.
    return {
        name: random.normal(0, 9 if name == "wpe.weight" else 0.3, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def test_gpt2_generates_the_tokens_that_jax_does(backend):
    weights, prompt = small_gpt2(), [3, 1, 4]
    expected = list(generate_gpt2.generate(jax.jit(generate_gpt2.next_token), weights, prompt, 8))
    compiled = gantry.jit(generate_gpt2.next_token, donate_argnames="cache", backend=backend)
    assert list(generate_gpt2.generate(compiled, gantry.device_put(weights, backend), prompt, 8)) == expected
    assert len(set(expected)) > 2
