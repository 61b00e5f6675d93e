"""`gantry.jit`, held against `jax.jit`."""

import collections
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gantry

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def assert_same(got, expected):
    assert jax.tree.structure(got) == jax.tree.structure(expected)
    for ours, theirs in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(np.asarray(ours, np.complex128), np.asarray(theirs, np.complex128), 1e-5, 1e-6)


def assert_as_in_jax(function, *args, backend="cpu", **options):
    assert_same(gantry.jit(function, backend=backend, **options)(*args), jax.jit(function, **options)(*args))


@pytest.mark.parametrize("backend", ["cpu", "gpu", "reference"])
def test_pytrees_go_in_and_come_out(backend):
    pair = collections.namedtuple("pair", "sum rest")

    def f(tree, scale):
        return pair(tree["a"].sum(0) * scale, {"b": [tree["b"][0].T, None], "same": tree["a"], "one": jnp.ones(2)})

    assert_as_in_jax(f, {"a": X, "b": (jnp.asarray(X),)}, 2.5, backend=backend)


def test_it_compiles_once_for_each_signature():
    traced = []

    @gantry.jit(backend="cpu")
    def double(x):
        traced.append(x.shape)
        return x * 2

    for x in (X, X + 1, jnp.asarray(X), X.astype(np.float64), double(X), X[0], X):
        assert_same(double(x), np.asarray(x, np.float32) * 2)
    assert traced == [(2, 3), (3,)]
    assert len(double._compiled) == 2


def test_static_arguments_are_picked_by_number_or_name():
    def f(x, axis, scale=1):
        return x.sum(axis) * scale

    for options in ({"static_argnums": (1, 2)}, {"static_argnames": ("axis", "scale")}):
        ours = gantry.jit(f, backend="cpu", **options)
        assert_same([ours(X, 0), ours(X, 1), ours(X, axis=1, scale=2)], [X.sum(0), X.sum(1), 2 * X.sum(1)])
    counts = np.arange(3, dtype=np.int32)
    assert (ours(counts, 0, 1).dtype, ours(counts, 0, 1.0).dtype) == (np.int32, np.float32)
    with pytest.raises(ValueError, match="hashable"):
        ours(X, [0])


@pytest.mark.parametrize("keep_unused", [False, True])
def test_unused_arguments_do_not_shift_the_others(keep_unused):
    def f(a, unused, b):
        return jax.jit(lambda b, dead: b[1])(b, unused) - a

    assert_as_in_jax(f, X, X + 10, (X + 20, X * X), keep_unused=keep_unused)


def test_a_donated_array_is_given_up_and_no_other(backend):
    step = gantry.jit(lambda state, x: state + x, donate_argnums=0, backend=backend)
    state, x = gantry.device_put((X, X), backend)
    updated = step(step(state, x), x)
    assert_same((updated, x), (3 * X, X))
    assert state.is_deleted()
    with pytest.raises(gantry.Error, match="donated"):
        step(state, x)
    on_host = X.copy()
    assert_same((step(on_host, x), on_host), (2 * X, X))
    assert_same(step(updated, updated), 6 * X)


def test_arrays_cross_between_back_ends():
    on_gpu, on_cpu = (gantry.jit(lambda x: x + 1, backend=backend) for backend in ("gpu", "cpu"))
    assert_same(on_gpu(on_cpu(on_gpu(X))), X + 3)


def test_arrays_in_any_memory_order_mean_the_same():
    for x in (np.asfortranarray(X), X[::-1, ::2], np.broadcast_to(X[0], (2, 3)), X[:0], X[1, 1]):
        assert_same(gantry.jit(jnp.negative, backend="cpu")(x), -np.asarray(x, np.float32))


@pytest.mark.parametrize(
    "dtype", [bool, jnp.int4, np.int8, np.uint16, jnp.float8_e4m3fn, jnp.bfloat16, np.float16, np.complex64]
)
def test_every_kind_of_type_travels(dtype):
    x = (X - 2 * jnp.issubdtype(dtype, jnp.signedinteger)).astype(dtype)
    assert_as_in_jax(lambda x: (x[::-1], x.astype(jnp.complex64 if dtype == np.complex64 else jnp.float32)), x)


def test_scalars_are_weakly_typed():
    scale = gantry.jit(lambda x, y: x * y, backend="cpu")
    half = X.astype(np.float16)
    assert (scale(half, 2.0).dtype, scale(half, np.float32(2)).dtype) == (np.float16, np.float32)
    assert scale(half, scale(2.0, 3.0)).dtype == np.float16
    with pytest.raises(OverflowError):
        scale(2**40, 1)


def test_x64_is_followed():
    third = gantry.jit(lambda x: x / 3, backend="cpu")
    assert third(np.ones(1)).dtype == np.float32
    with jax.enable_x64():
        assert float(third(np.ones(1))[0]) == 1 / 3


def test_random_keys_give_jax_s_numbers(backend):
    def draw(key):
        key, used = jax.random.split(key)
        return key, jax.random.uniform(used, (5,))

    (key, numbers), (jax_key, jax_numbers) = (
        gantry.jit(draw, backend=backend)(jax.random.key(7)),
        draw(jax.random.key(7)),
    )
    assert key == jax_key
    assert_same(numbers, jax_numbers)


def test_constants_loops_and_branches(backend):
    table = np.linspace(0, 1, 3000, dtype=np.float32)

    def f(x):
        grown = jax.lax.while_loop(lambda x: x.sum() < 100, lambda x: 1.5 * x, x)
        return jax.lax.cond(grown[0, 1] > 3, lambda: grown, lambda: -grown) + table[:3] + jnp.asarray(table).mean()

    assert_as_in_jax(f, X, backend=backend)


def test_jax_can_transform_it():
    loss = gantry.jit(lambda x: (x**2).sum(), backend="cpu")
    assert_same(jax.grad(loss)(X), 2 * X)
    assert_same(gantry.jit(jax.vmap(loss), backend="cpu")(X), (X**2).sum(1))


def test_it_decorates_methods():
    class Model:
        scale = 3

        @gantry.jit(static_argnums=0, backend="cpu")
        def apply(self, x):
            """Scales."""
            return self.scale * x

    assert_same(Model().apply(X), 3 * X)
    assert Model.apply.__doc__ == "Scales."


def test_threads_share_a_function(backend):
    square = gantry.jit(jnp.square, backend=backend)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda x: float(square(float(x))), range(40))) == [x * x for x in range(40)]


def test_other_threads_go_on_while_it_runs():
    wave = gantry.jit(jnp.sin, backend="cpu")
    x = wave(np.ones(4096, np.float32))
    calling, noticed = threading.Event(), threading.Event()

    def call_until_noticed():
        calling.set()
        return any(wave(x) is not None and noticed.is_set() for _ in range(20_000))

    interval = sys.getswitchinterval()
    # With turns this long, this thread goes on only when the other gives the interpreter lock up.
    sys.setswitchinterval(1000)
    try:
        with ThreadPoolExecutor(1) as pool:
            calls = pool.submit(call_until_noticed)
            calling.wait()
            noticed.set()
            assert calls.result()
    finally:
        sys.setswitchinterval(interval)


def test_errors_have_the_command_s_messages():
    def calls_back(x):
        return jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    with pytest.raises(gantry.Error, match=r"(?s)but not run.*callback.*test_jit\.py:\d+"):
        gantry.jit(calls_back, backend="cpu")(X)
    with pytest.raises(gantry.Error, match="choose from auto, gpu, cpu, reference"):
        gantry.jit(jnp.sin, backend="tpu")(X)
    with pytest.raises(gantry.Error, match="budget"):
        gantry.jit(jnp.sin, backend="cpu", memory_budget=8)(X)
    with pytest.raises(TypeError, match="not a valid JAX type"):
        gantry.jit(lambda x: x, backend="cpu")("text")
