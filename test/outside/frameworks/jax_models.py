"""Models in plain JAX. Each maker draws the weights, and gives them with a function of them."""

import jax
import jax.numpy as jnp
import numpy as np


def dense(random, inputs, outputs):
    return {
        "w": random.normal(0, inputs**-0.5, (inputs, outputs)).astype("f4"),
        "b": random.normal(0, 0.1, outputs).astype("f4"),
    }


def affine(random, width):
    return {
        "scale": random.normal(1, 0.1, width).astype("f4"),
        "shift": random.normal(0, 0.1, width).astype("f4"),
    }


def apply_dense(layer, x):
    return x @ layer["w"] + layer["b"]


def layer_norm(norm, x):
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * norm["scale"] + norm["shift"]


def mlp(random):
    def apply(layers, x):
        for layer in layers[:-1]:
            x = jax.nn.gelu(apply_dense(layer, x))
        return jax.nn.log_softmax(apply_dense(layers[-1], x))

    return [dense(random, 48, 96), dense(random, 96, 64), dense(random, 64, 10)], apply


def residual_block(random):
    """A ResNet block that halves the image, and then the pooling that ends such a network."""

    def convolution(side, inputs, outputs):
        kernel = random.normal(0, (side * side * inputs) ** -0.5, (side, side, inputs, outputs))
        return {"kernel": kernel.astype("f4"), **affine(random, outputs)}

    def convolve(layer, x, stride):
        layouts = ("NHWC", "HWIO", "NHWC")
        y = jax.lax.conv_general_dilated(
            x, layer["kernel"], (stride, stride), "SAME", dimension_numbers=layouts
        )
        return jax.nn.standardize(y, axis=(0, 1, 2)) * layer["scale"] + layer["shift"]

    def apply(layers, x):
        first, second, shortcut = layers
        y = convolve(second, jax.nn.relu(convolve(first, x, 2)), 1)
        y = jax.nn.relu(y + convolve(shortcut, x, 2))
        window = (1, 2, 2, 1)
        return y, jax.lax.reduce_window(y, -jnp.inf, jax.lax.max, window, window, "VALID")

    return [convolution(3, 8, 16), convolution(3, 16, 16), convolution(1, 8, 16)], apply


def gpt2(random, vocabulary=211, positions=48, width=64, heads=4, depth=2):
    def attend(block, x):
        batch, length, _ = x.shape
        q, k, v = (
            part.reshape(batch, length, heads, width // heads)
            for part in jnp.split(apply_dense(block["qkv"], x), 3, -1)
        )
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * (width // heads) ** -0.5
        is_visible = jnp.arange(length)[:, None] >= jnp.arange(length)
        weights = jax.nn.softmax(jnp.where(is_visible, scores, -jnp.inf))
        mixed = jnp.einsum("bhqk,bkhd->bqhd", weights, v)
        return apply_dense(block["out"], mixed.reshape(batch, length, width))

    def apply(model, tokens):
        x = model["tokens"][tokens] + model["positions"][: tokens.shape[1]]
        for block in model["blocks"]:
            x += attend(block, layer_norm(block["norm1"], x))
            hidden = jax.nn.gelu(apply_dense(block["up"], layer_norm(block["norm2"], x)))
            x += apply_dense(block["down"], hidden)
        return layer_norm(model["norm"], x) @ model["tokens"].T

    def block():
        return {
            "norm1": affine(random, width),
            "qkv": dense(random, width, 3 * width),
            "out": dense(random, width, width),
            "norm2": affine(random, width),
            "up": dense(random, width, 4 * width),
            "down": dense(random, 4 * width, width),
        }

    model = {
        "tokens": random.standard_normal((vocabulary, width), np.float32),
        "positions": random.standard_normal((positions, width), np.float32),
        "blocks": [block() for _ in range(depth)],
        "norm": affine(random, width),
    }
    return model, apply
