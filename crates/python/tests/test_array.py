"""What can be done with a `gantry.Array`."""

import copy
import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import gantry

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_it_acts_as_a_numpy_array(backend):
    x = gantry.device_put(X, backend)
    assert (x.shape, x.dtype, x.ndim, x.size, x.nbytes, len(x)) == ((2, 3), np.float32, 2, 6, 24, 2)
    assert (x.mean(), x[1, 2], x.tolist()) == (2.5, 5, X.tolist())
    for same in (np.asarray(x), (2 * x) / 2, X + x - x, x.T.T, copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        np.testing.assert_array_equal(same, X)
    assert f"{gantry.device_put(0.25, backend):.1e}" == "2.5e-01"
    assert repr(gantry.device_put(X[0], backend)) == "gantry.Array([0., 1., 2.], dtype=float32)"


def test_it_never_changes(backend):
    source = X.copy()
    x = gantry.device_put(source, backend)
    source[:] = 0
    np.array(x)[:] = 0
    with pytest.raises(TypeError):
        x[0] = 0
    with pytest.raises(AttributeError):
        x.sort()
    np.testing.assert_array_equal(x, X)


def test_jax_takes_it():
    x = gantry.device_put(X, "cpu")
    for doubled in (jnp.add(x, x), jax.jit(lambda x: 2 * x)(x), jax.jit(lambda y: y + x)(X), jnp.asarray(X) + x):
        np.testing.assert_array_equal(doubled, 2 * X)
    np.testing.assert_array_equal(gantry.jit(lambda y: x + y, backend="cpu")(X), 2 * X)
    np.testing.assert_array_equal(jax.block_until_ready(jax.device_get({"x": x}))["x"], X)


def test_a_deleted_array_says_so():
    x = gantry.device_put(X, "cpu")
    x.delete()
    assert "deleted" in repr(x)
    with pytest.raises(gantry.Error, match="deleted"):
        np.asarray(x)
