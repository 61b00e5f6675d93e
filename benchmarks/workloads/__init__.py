"""JAX programs that stand for what users bring. Each takes a random generator, and gives a function and its arguments."""

from . import kernels, models, science, training
from .layers import Builder

WORKLOADS: dict[str, Builder] = {
    build.__name__: build for family in (kernels, models, training, science) for build in family.ALL
}
