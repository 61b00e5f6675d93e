"""Neural networks' forward passes."""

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
    block,
    block_weights,
    conv,
    dense,
    filters,
    gpt_hidden,
    gpt_weights,
    layer_norm,
    linear,
    max_pool,
    norm_weights,
    normal,
)


def gpt2(rng: Rng) -> Workload:
    """GPT-2 small's shapes, with random weights: the logits that follow 32 tokens."""
    arguments = gpt_weights(rng, 12, 768, 50257, 1024), rng.integers(256, 5000, (1, 32), np.int32)
    return (lambda p, tokens: gpt_hidden(p, tokens, heads=12)[:, -1] @ p["wte"].T), arguments


def decode_step(rng: Rng) -> Workload:
    """One token through four attention layers with a key-value cache."""

    def step(layers: list[Weights], cache: Any, x: Any, position: Any) -> Any:
        updated = []
        for p, (keys, values) in zip(layers, cache, strict=True):
            q, k, v = jnp.split(linear(p["qkv"], layer_norm(p["ln"], x)).reshape(1, 24, 64), 3, 1)
            keys = lax.dynamic_update_slice(keys, k, (position, 0, 0))
            values = lax.dynamic_update_slice(values, v, (position, 0, 0))
            scores = jnp.where(jnp.arange(256) <= position, jnp.einsum("hd,thd->ht", q[0], keys) / 8, -jnp.inf)
            x += linear(p["out"], jnp.einsum("ht,thd->hd", jax.nn.softmax(scores), values).reshape(1, 512))
            updated.append((keys, values))
        return x, updated

    layers = [
        {"ln": norm_weights(rng, 512), "qkv": dense(rng, 512, 1536), "out": dense(rng, 512, 512)} for _ in range(4)
    ]
    cache = [(normal(rng, 256, 8, 64), normal(rng, 256, 8, 64)) for _ in range(4)]
    return step, (layers, cache, normal(rng, 1, 512), np.int32(100))


def llama_layers(rng: Rng) -> Workload:
    """Stacked layers under `scan`, with RMS norm, rotary positions, grouped queries and gated units."""

    def rms(x: Any) -> Any:
        return x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6)

    def rotate(x: Any) -> Any:
        angle = jnp.arange(96)[:, None, None] * 10000 ** (-jnp.arange(24) / 24)
        a, b = jnp.split(x, 2, -1)
        return jnp.concatenate([a * jnp.cos(angle) - b * jnp.sin(angle), a * jnp.sin(angle) + b * jnp.cos(angle)], -1)

    def layer(x: Any, p: Weights) -> Any:
        q, k, v = ((rms(x) @ p[name]).reshape(2, 96, -1, 48) for name in "qkv")
        x += jax.nn.dot_product_attention(rotate(q), rotate(k), v, is_causal=True).reshape(x.shape) @ p["out"]
        return x + (jax.nn.silu(rms(x) @ p["gate"]) * (rms(x) @ p["up"])) @ p["down"], None

    widths = {"q": 384, "k": 96, "v": 96, "out": 384, "gate": 1000, "up": 1000}
    weights = {name: normal(rng, 4, 384, width, scale=0.05) for name, width in widths.items()}
    weights["down"] = normal(rng, 4, 1000, 384, scale=0.03)
    return (lambda p, x: lax.scan(layer, x, p)[0]), (weights, normal(rng, 2, 96, 384))


def vit(rng: Rng) -> Workload:
    def forward(patches: Any, token: Any, blocks: list[Weights], image: Any) -> Any:
        x = jnp.concatenate([token, conv(image, patches, 16).reshape(1, 196, 192)], 1)
        for p in blocks:
            x = block(p, x, 3, is_causal=False)
        return x[:, 0]

    blocks = [block_weights(rng, 192) for _ in range(4)]
    return forward, (filters(rng, 16, 3, 192), normal(rng, 1, 1, 192), blocks, normal(rng, 1, 224, 224, 3))


def experts(rng: Rng) -> Workload:
    """Each token goes to two of eight experts."""

    def forward(router: Any, up: Any, down: Any, x: Any) -> Any:
        scores, chosen = lax.top_k(x @ router, 2)
        gates = (jax.nn.one_hot(chosen, 8) * jax.nn.softmax(scores)[..., None]).sum(1)
        return jnp.einsum("teh,ehd,te->td", jax.nn.gelu(jnp.einsum("td,edh->teh", x, up)), down, gates)

    weights = [normal(rng, *shape, scale=0.06) for shape in [(256, 8), (8, 256, 512), (8, 512, 256)]]
    return forward, (*weights, normal(rng, 128, 256))


def resnet18(rng: Rng) -> Workload:
    def weights(fan_in: int, width: int) -> Weights:
        p: Weights = {"a": filters(rng, 3, fan_in, width), "b": filters(rng, 3, width, width)}
        p |= {"na": norm_weights(rng, width), "nb": norm_weights(rng, width)}
        return p if fan_in == width else p | {"skip": filters(rng, 1, fan_in, width)}

    def forward(stem: Any, blocks: list[Weights], head: Weights, x: Any) -> Any:
        x = max_pool(jax.nn.relu(conv(x, stem, 2)), 3, 2)
        for p in blocks:
            y = jax.nn.relu(conv(x, p["a"], 2 if "skip" in p else 1) * p["na"]["g"] + p["na"]["b"])
            y = conv(y, p["b"]) * p["nb"]["g"] + p["nb"]["b"]
            x = jax.nn.relu(y + (conv(x, p["skip"], 2) if "skip" in p else x))
        return linear(head, x.mean((1, 2)))

    blocks = [weights(*widths) for widths in pairwise([64, 64, 64, 128, 128, 256, 256, 512, 512])]
    return forward, (filters(rng, 7, 3, 64), blocks, dense(rng, 512, 1000), normal(rng, 1, 224, 224, 3))


def mobilenet(rng: Rng) -> Workload:
    """Inverted residual blocks, with depthwise convolutions."""

    def forward(blocks: Any, x: Any) -> Any:
        for widen, depthwise, narrow in blocks:
            stride = 1 if narrow.shape[-1] == x.shape[-1] else 2
            y = conv(jax.nn.relu6(conv(jax.nn.relu6(conv(x, widen)), depthwise, stride, widen.shape[-1])), narrow)
            x = x + y if stride == 1 else y
        return x

    blocks = [
        (filters(rng, 1, a, 6 * a), filters(rng, 3, 1, 6 * a), filters(rng, 1, 6 * a, b))
        for a, b in pairwise([24, 24, 32, 32, 64, 64])
    ]
    return forward, (blocks, normal(rng, 2, 56, 56, 24))


def inception(rng: Rng) -> Workload:
    def forward(blocks: Any, x: Any) -> Any:
        for point, near_in, near, far_in, far, pool in blocks:
            deep = [conv(jax.nn.relu(conv(x, first)), second) for first, second in [(near_in, near), (far_in, far)]]
            x = jax.nn.relu(jnp.concatenate([conv(x, point), *deep, conv(max_pool(x, 3, 1), pool)], -1))
        return x

    shapes = [(1, 128, 32), (1, 128, 48), (3, 48, 64), (1, 128, 8), (5, 8, 16), (1, 128, 16)]
    return forward, ([[filters(rng, *shape) for shape in shapes] for _ in range(3)], normal(rng, 1, 28, 28, 128))


def unet(rng: Rng) -> Workload:
    """With channels first, as PyTorch has them."""

    def layer(x: Any, w: Any, stride: int = 1) -> Any:
        return jax.nn.silu(lax.conv(x, w, (stride, stride), "SAME"))

    def forward(w: Any, x: Any) -> Any:
        fine = layer(x, w[0])
        coarse = layer(layer(fine, w[1], 2), w[2])
        grown = jax.image.resize(coarse, (2, 64, 64, 64), "nearest")
        return layer(layer(jnp.concatenate([fine, grown], 1), w[3]), w[4])

    channels = [(32, 3), (64, 32), (64, 64), (32, 96), (3, 32)]
    return forward, ([normal(rng, *pair, 3, 3, scale=0.06) for pair in channels], normal(rng, 2, 3, 64, 64))


def lstm(rng: Rng) -> Workload:
    def run(p: Weights, xs: Any) -> Any:
        def cell(state: Any, x: Any) -> Any:
            h, c = state
            i, f, g, o = jnp.split(linear(p, jnp.concatenate([x, h], -1)), 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        return lax.scan(cell, (jnp.zeros((16, 256)), jnp.zeros((16, 256))), xs)

    return run, (dense(rng, 384, 1024), normal(rng, 64, 16, 128))


def state_space(rng: Rng) -> Workload:
    def run(decay: Any, x: Any) -> Any:
        return lax.associative_scan(lambda a, b: (a[0] * b[0], a[1] * b[0] + b[1]), (jax.nn.sigmoid(decay), x))[1]

    return run, (normal(rng, 1024, 512), normal(rng, 1024, 512))


def graph_network(rng: Rng) -> Workload:
    def forward(layers: list[Weights], x: Any, senders: Any, receivers: Any) -> Any:
        for p in layers:
            x = jax.nn.relu(linear(p, x + jax.ops.segment_sum(x[senders], receivers, len(x)) / 8))
        return x

    senders, receivers = rng.integers(0, 5000, (2, 40_000), np.int32)
    return forward, ([dense(rng, 64, 64) for _ in range(3)], normal(rng, 5000, 64), senders, receivers)


def towers(rng: Rng) -> Workload:
    """Four independent chains of small products, their weights stored as bf16."""

    def forward(weights: Any, x: Any) -> Any:
        outputs = []
        for tower in weights:
            h = x
            for w in tower:
                h = jnp.tanh(h @ w.astype(jnp.float32))
            outputs.append(h)
        return sum(outputs)

    widths = [[256, hidden, hidden, 256] for hidden in (192, 256, 320, 384)]
    weights = [[dense(rng, *pair)["w"].astype(jnp.bfloat16) for pair in pairwise(tower)] for tower in widths]
    return forward, (weights, normal(rng, 64, 256))


ALL: list[Builder] = [
    gpt2,
    decode_step,
    llama_layers,
    vit,
    experts,
    resnet18,
    mobilenet,
    inception,
    unet,
    lstm,
    state_space,
    graph_network,
    towers,
]
