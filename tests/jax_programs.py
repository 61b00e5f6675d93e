"""Small JAX programs that reach what the benchmarks do not. Each is a function and its arguments."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, random
from jax.scipy import linalg, ndimage, signal, special, stats

Program = tuple[Callable[..., Any], *tuple[Any, ...]]

rng = np.random.default_rng(0)
seed = np.array([1, 2], np.uint32)


def normal(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def integers(high: int, *shape: int, dtype: Any = np.int32) -> np.ndarray:
    return rng.integers(0, high, shape).astype(dtype)


def definite(*shape: int, dtype: Any = np.float32) -> np.ndarray:
    """Hermitian matrices, with eigenvalues near 1, 2, 3 and so on."""
    noise = normal(*shape, shape[-1], dtype=dtype) / 16
    return (noise + noise.conj().swapaxes(-1, -2) + np.diag(np.arange(shape[-1]) + 1)).astype(dtype)


def gradient(f: Callable[..., Any], count: int = 1) -> Callable[..., Any]:
    return jax.grad(lambda *arguments: jnp.sin(f(*arguments)).sum(), range(count))


def eigh(a: Any) -> Any:
    values, vectors = jnp.linalg.eigh(a)
    return values, abs(vectors), (vectors * jnp.sqrt(values)[..., None, :]) @ vectors.conj().mT


def svd(a: Any) -> Any:
    u, values, vh = jnp.linalg.svd(a, full_matrices=False)
    return values, u @ vh


def convolve(x: Any, w: Any, **options: Any) -> Any:
    return lax.conv_general_dilated(x, w, dimension_numbers=("NHWC", "HWIO", "NHWC"), **options)


def pools(x: Any) -> Any:
    window, strides = (1, 3, 3, 1), (1, 2, 2, 1)
    largest = lax.reduce_window(x, -np.inf, lax.max, window, strides, "SAME")
    return largest + lax.reduce_window(x, 0.0, lax.add, window, strides, "SAME") / 9


def recurrence(w: Any, xs: Any) -> Any:
    def step(h: Any, x: Any) -> Any:
        h = lax.cond(x[0] > 0, lambda: jnp.tanh(h @ w + x), lambda: h * 0.5)
        return h, h.sum()

    return lax.scan(jax.checkpoint(step), xs[0], xs, reverse=True)[1]


def collatz(n: Any) -> Any:
    def step(state: Any) -> Any:
        n, steps = state
        return jnp.where(n % 2 == 0, n // 2, 3 * n + 1), steps + 1

    return lax.while_loop(lambda state: state[0] > 1, step, (n, 0))[1]


def block(x: Any, w: Any) -> Any:
    heads = jax.nn.standardize(x).reshape(2, 24, 4, 8)
    return x + jax.nn.gelu(jax.nn.dot_product_attention(heads, heads, heads, is_causal=True).reshape(x.shape) @ w)


def quantised(x: Any, w: Any) -> Any:
    rounded = [jnp.clip(jnp.round(a * 32), -128, 127).astype(jnp.int8) for a in (x, w)]
    product = jnp.matmul(*rounded, preferred_element_type=jnp.int32)
    return product, x.astype(jnp.float8_e4m3fn).astype(x.dtype), rounded[1].astype(jnp.int4).astype(jnp.int32)


def samples(key: Any) -> Any:
    continuous = (random.uniform, random.normal, random.exponential, random.gumbel, random.laplace)
    return [draw(k, (5, 31)) for draw, k in zip(continuous, random.split(key, 5), strict=True)]


def draws(key: Any) -> Any:
    whole = random.randint(key, (99,), -5, 1000), random.bits(key, (7,), jnp.uint8), random.permutation(key, 300)
    return whole, random.bernoulli(key, 0.3, (64,)), random.choice(key, 50, (9,), replace=False)


def updates(x: Any, i: Any, v: Any) -> Any:
    return x.at[i].add(v), x.at[i].max(v), x.at[i, 1].mul(2), x.at[2:9:3].set(1), x.at[i + 5].get(mode="fill")


def statistics(x: Any) -> Any:
    return jnp.median(x, 0), jnp.quantile(x, 0.3), jnp.cov(x), jnp.histogram(x, 9)[0], jnp.nanmean(jnp.sqrt(x), 1)


def gamma_family(a: Any, x: Any) -> Any:
    return special.gammainc(a, x), special.betainc(a, x, x / 9), special.digamma(x), special.zeta(a + 1, x)


PROGRAMS: dict[str, Program] = {
    "solve": (jnp.linalg.solve, normal(3, 24, 24) + 6 * np.eye(24, dtype=np.float32)[::-1], normal(3, 24, 5)),
    "solve_gradient": (gradient(jnp.linalg.solve, 2), definite(9), normal(9)),
    "solve_complex": (jnp.linalg.solve, definite(7, dtype=np.complex64), normal(7, dtype=np.complex64)),
    "solve_f64": (jnp.linalg.solve, normal(70, 70, dtype=np.float64), normal(70, dtype=np.float64)),
    "inverse": (lambda a: (jnp.linalg.inv(a), jnp.linalg.det(a), jnp.linalg.slogdet(-a)), definite(2, 7)),
    "lu": (linalg.lu, normal(9, 6)),
    "cholesky": (lambda a: (jnp.linalg.cholesky(a), jnp.linalg.cholesky(-a), linalg.cholesky(a)), definite(2, 70)),
    "cholesky_gradient": (gradient(jnp.linalg.cholesky), definite(6)),
    "cholesky_solve": (lambda a, b: linalg.cho_solve(linalg.cho_factor(a), b), definite(17), normal(17, 3)),
    "qr": (lambda a: (jnp.linalg.qr(a), jnp.linalg.qr(a.mT), jnp.linalg.qr(a, "complete")), normal(2, 13, 8)),
    "qr_complex": (jnp.linalg.qr, normal(6, 5, dtype=np.complex64)),
    "eigh": (eigh, definite(2, 21)),
    "eigh_complex": (eigh, definite(6, dtype=np.complex64)),
    "eigh_f64": (eigh, definite(12, dtype=np.float64)),
    "eigh_gradient": (gradient(jnp.linalg.eigvalsh), definite(5)),
    "svd": (lambda a: (svd(a), svd(a.T), jnp.linalg.norm(a, 2)), normal(14, 9)),
    "least_squares": (lambda a, b: (jnp.linalg.lstsq(a, b)[0], jnp.linalg.pinv(a)), normal(20, 4), normal(20)),
    "matrix_exponential": (linalg.expm, normal(5, 5)),
    "fft": (lambda z: (jnp.fft.fft2(z), jnp.fft.ifft(z, axis=0)), normal(12, 50, dtype=np.complex64)),
    "fft_real": (lambda x: jnp.fft.irfftn(jnp.fft.rfftn(x) ** 2, x.shape), normal(3, 8, 67)),
    "fft_gradient": (gradient(lambda x: abs(jnp.fft.rfft(x)) / 32), normal(1024)),
    "signal": (lambda x, k: (signal.fftconvolve(x, k), signal.correlate2d(x, k, "same")), normal(20, 17), normal(3, 4)),
    "cosine_transform": (jax.scipy.fft.dctn, normal(8, 12)),
    "random_floats": (samples, seed),
    "random_integers": (draws, seed),
    "random_rejection": (lambda key: (random.gamma(key, 2.5, (6,)), random.poisson(key, 14, (6,))), seed),
    "random_categorical": (random.categorical, seed, normal(16, 40)),
    "random_bit_generator": (lambda n: random.uniform(random.key(n, impl="rbg"), (3, 11)), np.int32(7)),
    "cumulative": (lambda x: (x.cumsum(0), x.cumsum(), lax.cummax(x, 1, True), lax.cumlogsumexp(x, 1)), normal(9, 700)),
    "cumulative_gradient": (gradient(lambda x: jnp.cumprod(1 + x / 9, 1)), normal(3, 21)),
    "associative_scan": (lambda m: lax.associative_scan(jnp.matmul, m / 2), normal(13, 3, 3)),
    "sorting": (lambda x: (x.argsort(0), jnp.sort(x, None), lax.top_k(x, 5), x.argmin(1)), normal(7, 300).round(1)),
    "sorting_special": (lambda x: (jnp.sort(jnp.log(x)), jnp.lexsort((x, x > 0)), jnp.partition(x, 4)), normal(40)),
    "sets": (
        lambda i: (jnp.unique(i, size=9), jnp.nonzero(i > 4, size=12), jnp.bincount(i, length=9)),
        integers(9, 60),
    ),
    "searching": (lambda x, y: (jnp.searchsorted(x.sort(), y), jnp.interp(y, x.sort(), x)), normal(33), normal(50)),
    "approximate_top_k": (lambda x: lax.approx_max_k(x, 4), normal(3, 90)),
    "statistics": (statistics, normal(6, 41)),
    "updates": (updates, normal(10, 4), integers(10, 25), normal(25, 4)),
    "segments": (gradient(lambda x, i: jax.ops.segment_sum(x[i[::-1]], i, 8)), normal(30, 5), integers(8, 30)),
    "along_axis": (gradient(lambda x, i: jnp.take_along_axis(x, i, 1)), normal(6, 11), integers(11, 6, 3)),
    "padding": (lambda x: [jnp.pad(x, 3, mode) for mode in ("reflect", "edge", "wrap", "mean")], normal(4, 5)),
    "rearranging": (lambda x, n: (jnp.roll(x, n, 1), jnp.kron(x, x), jnp.triu(x), jnp.diag(x[0])), normal(4, 5), 3),
    "resampling": (lambda x, at: ndimage.map_coordinates(x, list(at * 4), 1, "mirror"), normal(9, 9), normal(2, 30)),
    "resizing": (lambda x: [jax.image.resize(x, (5, 17), method) for method in ("nearest", "cubic")], normal(9, 8)),
    "convolution_gradient": (
        gradient(lambda x, w: convolve(x, w / 4, window_strides=(2, 1), padding="SAME", rhs_dilation=(1, 2)), 2),
        normal(2, 9, 10, 3),
        normal(3, 2, 3, 5),
    ),
    "depthwise_gradient": (
        gradient(lambda x, w: convolve(x, w, window_strides=(2, 2), padding="SAME", feature_group_count=4), 2),
        normal(2, 8, 7, 4),
        normal(3, 3, 1, 8),
    ),
    "transposed_convolution": (
        lambda x, w: lax.conv_transpose(x, w, (2, 2), "SAME"),
        normal(1, 5, 6, 3),
        normal(4, 4, 3, 2),
    ),
    "pooling_gradient": (gradient(pools), normal(2, 9, 10, 3)),
    "scan_gradient": (gradient(recurrence, 2), normal(6, 6) / 3, normal(11, 6)),
    "batched_while": (jax.vmap(collatz), integers(40, 12)),
    "switch": (
        lambda i, x: lax.map(lambda i: lax.switch(i, [jnp.sin, jnp.flip, jnp.cumsum], x), i),
        integers(4, 6),
        normal(5),
    ),
    "hessian": (jax.hessian(lambda x: special.logsumexp(jnp.outer(x, x))), normal(7)),
    "transformer_gradient": (gradient(block, 2), normal(2, 24, 32), normal(32, 32) / 6),
    "transformer_bf16": (block, normal(2, 24, 32, dtype=jnp.bfloat16), (normal(32, 32) / 6).astype(jnp.bfloat16)),
    "layer_f16": (
        lambda x, w: jax.nn.softmax(x @ w),
        normal(9, 33, dtype=np.float16) / 4,
        normal(33, 7, dtype=np.float16),
    ),
    "qr_large": (lambda a: (jnp.linalg.qr(a), jnp.linalg.qr(a.mT, "complete")), normal(2, 60, 90)),
    "qr_large_complex": (jnp.linalg.qr, normal(70, 50, dtype=np.complex64)),
    "solve_large": (jnp.linalg.solve, definite(2, 530)[:, ::-1], normal(2, 530, 3)),
    "fft_long": (
        lambda x: [jnp.fft.irfft(jnp.fft.rfft(x, n), n) for n in (1, 127, 262, 1000, 4096, 70000)],
        normal(2, 999),
    ),
    "quantised": (quantised, normal(9, 40), normal(40, 7)),
    "bits": (
        lambda i: (jnp.packbits(i > 99), jnp.unpackbits(i), jnp.gcd(i, 60), i**3),
        integers(256, 21, dtype=np.uint8),
    ),
    "float_parts": (lambda x: (jnp.frexp(x), jnp.ldexp(x, 3), jnp.divmod(x, 0.3), jnp.nextafter(x, 9)), normal(30)),
    "gamma_family": (gamma_family, abs(normal(20)) + 0.5, abs(normal(20)) + 0.5),
    "distributions": (
        lambda x: (stats.norm.logcdf(x * 4), stats.t.logpdf(x, 3), special.ndtri(special.expit(x))),
        normal(40),
    ),
    "complex_gradient": (gradient(lambda z: abs(jnp.exp(z) / (z + 4)) + jnp.angle(z)), normal(9, dtype=np.complex64)),
}
