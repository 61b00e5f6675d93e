import jax
import pytest

# JAX is the yardstick here, and must not take the GPU.
jax.config.update("jax_platforms", "cpu")


@pytest.fixture(params=["cpu", "gpu"])
def backend(request):
    return request.param
