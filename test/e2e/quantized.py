"""8-bit and 4-bit floats in NumPy, from their definitions."""

import numpy as np

# Exponent and mantissa bits, and the largest finite code.
FORMATS = {"f8E4M3FN": (4, 3, 0x7E), "f8E5M2": (5, 2, 0x7B), "f4E2M1FN": (2, 1, 0x7)}


def magnitudes(element):
    """The value of each code without its sign, and of one more, as if the format went on."""
    exponent_bits, mantissa_bits, largest = FORMATS[element]
    exponent, mantissa = np.divmod(np.arange(largest + 2), 1 << mantissa_bits)
    fraction = (exponent > 0) + mantissa / (1 << mantissa_bits)
    return np.ldexp(fraction, np.maximum(exponent, 1) - (1 << exponent_bits - 1) + 1)


def nearest(values, element):
    """Rounds to nearest even. What overflows is infinite in f8E5M2 and NaN in f8E4M3FN."""
    table, size = magnitudes(element), np.abs(values)
    above = np.clip(np.searchsorted(table, size), 1, len(table) - 1)
    middle = (table[above - 1] + table[above]) / 2
    code = above - ((size < middle) | ((size == middle) & (above % 2 == 1)))
    table[-1] = np.inf if element == "f8E5M2" else np.nan
    return np.where(np.isnan(values), np.nan, np.copysign(table[code], values))


def draw(element, shape, seed):
    random = np.random.default_rng(seed)
    if element == "i8":
        return random.integers(-128, 128, shape, dtype=np.int8)
    if element == "f8E8M0FNU":
        return np.ldexp(1.0, random.integers(-3, 4, shape))
    return nearest(random.standard_normal(shape), element)


def nibbles(packed):
    """The 4-bit codes in the bytes of each row, the low one first."""
    packed = packed.view(np.uint8)
    return np.stack([packed & 15, packed >> 4], axis=-1).reshape(len(packed), -1).astype(np.int64)


def unpack_e2m1(packed):
    codes = nibbles(packed)
    return magnitudes("f4E2M1FN")[codes & 7] * np.where(codes & 8, -1, 1)
