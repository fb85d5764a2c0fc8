"""Any contraction under any schedule gives the exact result, or a refusal that has a reason.

`--random-schedules FIRST:END` tries other seeds. The operands are small whole numbers, so every
order of summation gives the same sum, and the result is that sum rounded once.
"""

import random
import re
from dataclasses import dataclass

import numpy as np
from contractions import Contraction
from harness import rounded

EQUATIONS = ["mk,kn->mn", "mk,nk->mn", "km,kn->mn", "km,nk->mn"] * 3
EQUATIONS += ["mk,kn->nm", "bmk,bkn->bmn", "bmk,nk->bmn", "mbk,bnk->mbn"]
ELEMENTS = [("bf16", None)] * 4 + [("f16", None), ("f16", "f32"), ("bf16", "f32"), ("f32", None)]
ELEMENTS += [("f32", None), ("i8", "i32"), ("f8E4M3FN", "f32"), ("f8E5M2", "f32")]
ELEMENT_BYTES = {"f32": 4, "bf16": 2, "f16": 2, "i8": 1, "f8E4M3FN": 1, "f8E5M2": 1}
ALIGNED_SIZES = [16, 64, 80, 128, 144, 208, 256, 272, 336, 400, 528]
OTHER_SIZES = [0, 1, 3, 8, 63, 66, 72, 129, 257, 300]
TILE_SIZES = [
    [48, 64, 128, 128, 128, 176, 256],
    [16, 32, 48, 64, 96, 128, 128, 176, 192, 256],
    [16, 32, 64, 64, 128],
]

# Each key's chance of being asked for, and its values.
KEYS = {
    "consumers": (0.2, [1, 2, 2]),
    "alternate": (0.25, [0, 1, 1, 1]),
    "stages": (0.3, [1, 2, 3, 4, 5, 7]),
    "copy": (0.2, ["sync", "tma"]),
    "warp-specialize": (0.2, [0, 0, 1]),
    "cluster": (0.3, ["1x1", "2x1", "2x1", "1x2", "2x2", "4x1", "1x4", "2x4", "3x1"]),
    "cta-group": (0.2, [1, 2, 2]),
    "scheduler": (0.35, ["grid", "persistent", "clc"]),
    "split-k": (0.2, [1, 2, 3, 8]),
}
ONLY_ON_BLACKWELL = [("cta-group", 2), ("scheduler", "clc")]


@dataclass
class Case:
    contraction: Contraction
    sizes: dict
    keys: dict
    views: dict
    on_memrefs: bool

    @property
    def schedule(self):
        return ",".join(f"{key}={value}" for key, value in self.keys.items())

    @property
    def cluster(self):
        default = "2x1" if self.keys.get("cta-group") == 2 else "1x1"
        return [int(extent) for extent in self.keys.get("cluster", default).split("x")]

    @property
    def tile(self):
        """The CTA's, if the schedule states it."""
        if "tile" not in self.keys:
            return None
        m, n, k = (int(size) for size in self.keys["tile"].split("x"))
        return m * self.keys.get("consumers", 1), n, k


def draw(seed, arch):
    choose = random.Random(seed)
    pool = ALIGNED_SIZES if choose.random() < 0.65 else ALIGNED_SIZES + OTHER_SIZES
    sizes = {letter: choose.choice(pool) for letter in "mnk"} | {"b": choose.randint(1, 3)}
    element, result = choose.choice(ELEMENTS)
    is_static = choose.random() < 0.6
    contraction = Contraction(
        choose.choice(EQUATIONS), element, sizes if is_static else None, result
    )
    keys = {
        key: choose.choice(values) for key, (odds, values) in KEYS.items() if choose.random() < odds
    }
    if choose.random() < 0.5:
        keys["tile"] = "x".join(str(choose.choice(values)) for values in TILE_SIZES)
    if element == "f32" and choose.random() < 0.6:
        keys["tf32"] = 1
    for key, value in ONLY_ON_BLACKWELL:
        if arch != "sm_100a" and keys.get(key) == value and choose.random() < 0.9:
            del keys[key]
    if arch == "sm_100a" and choose.random() < 0.9:
        keys.pop("alternate", None)
    on_memrefs, views = choose.random() < 0.15, {}
    # Nothing writes the argument of a product that is known to be empty, so it is no output.
    on_memrefs &= not (is_static and 0 in sizes.values())
    if not on_memrefs and choose.random() < 0.15:
        view = choose.choice(["offset=1", "offset=8", "pitch=528", "pitch=530", "transposed"])
        views[choose.choice(["arg0", "arg1", "result0"])] = view
    return Case(contraction, sizes, keys, views, on_memrefs)


def possible_refusals(case, arch):
    """The messages that the case gives cause for. Any other refusal is a bug."""
    keys, tile, (cluster_rows, cluster_columns) = case.keys, case.tile, case.cluster
    contraction, is_hopper = case.contraction, arch == "sm_90a"
    is_paired, element_bytes = keys.get("cta-group") == 2, ELEMENT_BYTES[contraction.element]
    static = contraction.sizes or dict.fromkeys("mnk", 4096)
    # The rows of a tile run along the earlier dimension of the result.
    rows, columns = (static[letter] for letter in contraction.subscripts[2].replace("b", ""))
    is_swapped = contraction.subscripts[2].endswith("m")
    m, n, k = tile or (256, 256, 128 // element_bytes)
    # So do the tensor core's, unless only the tile's columns come in its units.
    unit, has_cores = 64 if is_hopper else 128, element_bytes < 4 or "tf32" in keys
    if has_cores and m % unit and m <= 256 and n % unit == 0:
        rows, columns, m, n, is_swapped = columns, rows, n, m, not is_swapped
    may_swap = is_hopper and not tile and element_bytes == 2
    if may_swap:
        rows = columns = min(rows, columns)
    can_alternate = is_hopper and has_cores and m % 64 == 0 and k * element_bytes % 32 == 0
    can_alternate &= m * n <= 128 * 192 and keys.get("consumers", 1) == 1
    can_alternate &= keys.get("scheduler", "persistent") == "persistent"
    can_alternate &= keys.get("warp-specialize") != 0 and keys.get("copy") != "sync"
    is_unaligned = any(static[s[-1]] * element_bytes % 16 for s in contraction.subscripts[:2])
    is_unaligned |= 0 in static.values()
    suits_pairs = not is_hopper and has_cores
    suits_pairs &= element_bytes < 4 or contraction.subscripts[1 - is_swapped][-1] == "k"
    suits_pairs &= m % 128 == 0 and k * element_bytes % 32 == 0
    suits_pairs &= n % 32 == 0 if tile else columns > 16
    suits_pairs &= keys.get("warp-specialize") != 0 and keys.get("copy") != "sync"
    suits_pairs &= not is_unaligned
    consumer_rows = m // keys.get("consumers", 1)
    slots = keys.get("stages", 1) * (m + n) * k * element_bytes
    # Tensor cores take tf32, and on Hopper bytes, only along K: threads make a turned copy.
    if element_bytes == 4 or (is_hopper and element_bytes == 1):
        for letters in contraction.subscripts[:2]:
            slots += (letters[-1] != "k") * max(m, n) * k * element_bytes
    causes = {
        "has no cluster launch control": is_hopper and keys.get("scheduler") == "clc",
        "cannot alternate": keys.get("alternate") == 1 and not can_alternate,
        "needs a cluster of 2xN": is_paired and cluster_rows != 2,
        "cta-group=2 needs every product|cannot use cta-group=2": is_paired and not suits_pairs,
        r"a cluster cannot have \d rows": cluster_rows > 1 and rows <= m,
        r"a cluster cannot have \d columns": cluster_columns > 1 and columns <= n,
        "TMA cannot do this load": keys.get("copy") == "tma" and is_unaligned,
        "warpgroups cannot share this product": not is_hopper and consumer_rows % 128,
        "bytes of shared memory": slots + m * 128 > 220 * 1024,
        "columns of tensor memory": not is_hopper and m * n > 128 * 512,
        "this accumulator needs": is_hopper and m * n > 128 * 256,
    }
    return [message for message, has_cause in causes.items() if has_cause]


def test_result_or_refusal(tirx, schedule_seed):
    case = draw(schedule_seed, tirx.arch)
    contraction = case.contraction
    source = contraction.on_memrefs() if case.on_memrefs else contraction.on_tensors()
    message = tirx.refusal_if_any(source, case.schedule)
    if message:
        causes = possible_refusals(case, tirx.arch)
        assert any(re.search(f"error: .*({cause})", message) for cause in causes), message
        return

    numbers = np.random.default_rng(schedule_seed)
    dtype = np.int8 if contraction.element == "i8" else np.float32
    a, b, c = (
        numbers.integers(-3, 4, [case.sizes[letter] for letter in letters]).astype(dtype)
        for letters in contraction.subscripts
    )
    sms = max(2, np.prod(case.cluster)) * (1 + schedule_seed % 2)
    options = {"schedule": case.schedule, "views": case.views, "seed": schedule_seed, "sms": sms}
    run = tirx.run(source, [a, b, c] if case.on_memrefs else [a, b], **options)
    expected = contraction.reference(a.astype(np.float64), b) + (c if case.on_memrefs else 0)
    if contraction.result is None:
        expected = rounded(expected, contraction.element)
    np.testing.assert_array_equal(run.output, expected, err_msg=str(case))
