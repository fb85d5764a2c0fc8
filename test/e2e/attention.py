"""Attention in linalg, in the many ways in which it is written, each with its NumPy reference."""

import random
from dataclasses import dataclass

import numpy as np
from harness import assert_close, normal

LOWEST = float(np.finfo(np.float32).min)

# Which keys a query sees, as i32 arithmetic and in NumPy. `n` is a length for each head, and `s` is
# the number of keys less the number of queries.
MASKS = {
    "causal": ("%seen = arith.cmpi uge, %i, %j : i32", lambda i, j, n, s: i >= j),
    "strict": ("%seen = arith.cmpi slt, %j, %i : i32", lambda i, j, n, s: j < i),
    "aligned": (
        "%last = arith.addi %i, %shift : i32\n%seen = arith.cmpi sle, %j, %last : i32",
        lambda i, j, n, s: j <= i + s,
    ),
    "window": (
        "%width = arith.constant 150 : i32\n%zero = arith.constant 0 : i32\n"
        "%gap = arith.subi %i, %j : i32\n%near = arith.cmpi sgt, %width, %gap : i32\n"
        "%past = arith.cmpi sge, %gap, %zero : i32\n%seen = arith.andi %near, %past : i1",
        lambda i, j, n, s: (i - j < 150) & (i >= j),
    ),
    "lengths": ("%seen = arith.cmpi slt, %j, %x1 : i32", lambda i, j, n, s: j < n),
    "padded": ("%seen = arith.cmpi sge, %j, %x1 : i32", lambda i, j, n, s: j >= n),
    "receding": (
        "%two = arith.constant -2 : i32\n%back = arith.muli %i, %two : i32\n"
        "%edge = arith.addi %back, %x1 : i32\n%true = arith.constant true\n"
        "%hidden = arith.cmpi sle, %j, %edge : i32\n%seen = arith.xori %hidden, %true : i1",
        lambda i, j, n, s: j > n - 2 * i,
    ),
    "prefix": (
        "%past = arith.cmpi sge, %i, %j : i32\n%given = arith.cmpi slt, %j, %x1 : i32\n"
        "%seen = arith.ori %past, %given : i1",
        lambda i, j, n, s: (i >= j) | (j < n),
    ),
}


def constant(name, value):
    return f"{name} = arith.constant {np.float32(value).view(np.uint32):#010x} : f32\n"


class Writer:
    """Writes generics over named axes. A tensor is its name, its axes and its element."""

    def __init__(self, sizes, dynamic):
        self.sizes, self.dynamic, self.lines = sizes, dynamic, []

    def type_of(self, tensor):
        _, axes, element = tensor
        shape = ["?" if axis in self.dynamic else str(self.sizes[axis]) for axis in axes]
        return f"tensor<{'x'.join([*shape, element])}>"

    def function(self, arguments, results, prelude=()):
        signature = ", ".join(f"{x[0]}: {self.type_of(x)}" for x in arguments)
        types = ", ".join(map(self.type_of, results))
        end = f"return {', '.join(x[0] for x in results)} : {types}\n}}\n"
        return "\n".join(
            [f"func.func @main({signature}) -> ({types}) {{", *prelude, *self.lines, end]
        )

    def generic(self, inputs, axes, body, element="f32", start=None):
        """The body makes %y of %x0, %x1 and so on. With a `start`, the last of those is a sum."""
        result = (f"%t{len(self.lines)}", axes, element)
        name, kind = result[0], self.type_of(result)
        sizes = ", ".join(f"%size_{axis}" for axis in axes if axis in self.dynamic)
        text, output = f"{name}_e = tensor.empty({sizes}) : {kind}\n", f"{name}_e"
        if start is not None:
            text += constant(f"{name}_s", start)
            text += (
                f"{name}_f = linalg.fill ins({name}_s : f32) outs({output} : {kind}) -> {kind}\n"
            )
            output = f"{name}_f"
        tensors = [*inputs, result]
        loops = list(dict.fromkeys(axes + "".join(tensor[1] for tensor in inputs)))
        maps = ", ".join(
            f"affine_map<({', '.join(loops)}) -> ({', '.join(t[1])})>" for t in tensors
        )
        kinds = ", ".join('"parallel"' if axis in axes else '"reduction"' for axis in loops)
        arguments = ", ".join(f"%x{i}: {tensor[2]}" for i, tensor in enumerate(tensors))
        self.lines.append(
            f"{text}{name} = linalg.generic {{indexing_maps = [{maps}],"
            f" iterator_types = [{kinds}]}}"
            f" ins({', '.join(t[0] for t in inputs)} : {', '.join(map(self.type_of, inputs))})"
            f" outs({output} : {kind}) {{\n^bb0({arguments}):\n{body}\n"
            f"linalg.yield %y : {element}\n}} -> {kind}"
        )
        return result

    def apply(self, op, *inputs):
        operands = ", ".join(f"%x{i}" for i in range(len(inputs)))
        return self.generic(inputs, inputs[0][1], f"%y = {op} {operands} : f32")

    def by_constant(self, op, tensor, value):
        return self.generic([tensor], tensor[1], f"{constant('%c', value)}%y = {op} %x0, %c : f32")

    def reduce(self, op, tensor, start):
        return self.generic([tensor], tensor[1][:-1], f"%y = {op} %x1, %x0 : f32", start=start)

    def convert(self, tensor, element, axes=None):
        op = "arith.extf" if element == "f32" else "arith.truncf"
        body = f"%y = {op} %x0 : {tensor[2]} to {element}"
        if tensor[2] == element:
            body = f"%y = arith.bitcast %x0 : {element} to {element}"
        return self.generic([tensor], axes or tensor[1], body, element)

    def product(self, left, right, axes):
        body = "%p = arith.mulf %x0, %x1 : f32\n%y = arith.addf %x2, %p : f32"
        return self.generic([self.convert(x, "f32") for x in (left, right)], axes, body, start=0)


@dataclass(frozen=True)
class Attention:
    """The axes are heads of keys (h), their groups (g), queries, keys, and head sizes (d, e)."""

    h: int = 1
    g: int = 1
    q: int = 128
    k: int = 128
    d: int = 64
    e: int = 64
    dynamic: str = ""
    element: str = "bf16"
    mask: str = ""
    fill: float = -np.inf  # The logit of a hidden key.
    adds_mask: bool = False
    has_cap: bool = False
    has_bias: bool = False
    is_safe: bool = False  # A row that sees no key gives zeros, not NaN.
    divides_last: bool = False
    has_lse: bool = False
    output: str = "hgqe"

    @staticmethod
    def drawn(seed):
        draw = random.Random(seed)
        pick, maybe = draw.choice, lambda: draw.random() < 0.3
        d = pick([16, 40, 64, 64, 80, 128, 128, 192, 256])
        return Attention(
            h=pick([1, 2]),
            g=pick([1, 1, 2, 3]),
            q=pick([1, 1, 3, 50, 128, 200, 300]),
            k=pick([2, 40, 128, 256, 333, 1100]),
            d=d,
            e=pick([d, d, d, 32, 128]),
            dynamic="".join(axis for axis in "hqk" if maybe()),
            element=pick(["bf16", "bf16", "f16", "f16", "f32"]),
            mask=pick(["", "", *MASKS]),
            fill=pick([-np.inf, -np.inf, LOWEST, -1e9]),
            adds_mask=maybe(),
            has_cap=maybe(),
            has_bias=maybe(),
            is_safe=maybe(),
            divides_last=maybe(),
            has_lse=maybe(),
            output=pick(["hgqe", "hgqe", "qhge", "hgeq"]),
        )

    def _hide(self, w, logits):
        body = "%row = linalg.index 2 : index\n%column = linalg.index 3 : index\n"
        body += "%i = arith.index_cast %row : index to i32\n"
        body += "%j = arith.index_cast %column : index to i32\n"
        body += f"{MASKS[self.mask][0]}\n{constant('%fill', self.fill)}"
        if self.adds_mask:
            body += f"{constant('%none', 0)}%term = arith.select %seen, %none, %fill : f32\n"
            body += "%y = arith.addf %x0, %term : f32"
        else:
            body += "%y = arith.select %seen, %x0, %fill : f32"
        return w.generic([logits, ("%n", "h", "i32")], "hgqk", body)

    def _divide(self, w, terms, totals):
        if not self.is_safe:
            return w.apply("arith.divf", terms, totals)
        body = f"{constant('%zero', 0)}%is_empty = arith.cmpf oeq, %x1, %zero : f32\n"
        body += "%share = arith.divf %x0, %x1 : f32\n"
        body += "%y = arith.select %is_empty, %zero, %share : f32"
        return w.generic([terms, totals], terms[1], body)

    def source(self):
        w = Writer(vars(self), self.dynamic)
        names = [("%q", "hgqd"), ("%k", "hkd"), ("%v", "hke"), ("%b", "gqk")]
        q, k, v, bias = ((name, axes, self.element) for name, axes in names)
        logits = w.by_constant("arith.divf", w.product(q, k, "hgqk"), np.sqrt(self.d))
        if self.has_cap:
            logits = w.apply("math.tanh", w.by_constant("arith.divf", logits, 2))
            logits = w.by_constant("arith.mulf", logits, 2)
        if self.has_bias:
            logits = w.apply("arith.addf", logits, w.convert(bias, "f32"))
        if self.mask:
            logits = self._hide(w, logits)
        peaks = w.reduce("arith.maximumf", logits, LOWEST if self.is_safe else -np.inf)
        weights = w.apply("math.exp", w.apply("arith.subf", logits, peaks))
        totals = w.reduce("arith.addf", weights, 0)
        if not self.divides_last:
            weights = self._divide(w, weights, totals)
        sums = w.product(w.convert(weights, self.element), v, "hgqe")
        if self.divides_last:
            sums = self._divide(w, sums, totals)
        results = [w.convert(sums, self.element, self.output)]
        if self.has_lse:
            results.append(w.apply("arith.addf", peaks, w.apply("math.log", totals)))
        arguments = [q, k, v, ("%n", "h", "i32"), *[bias] * self.has_bias]
        prelude = [
            *(f"%c{i} = arith.constant {i} : index" for i in range(3)),
            f"%size_h = tensor.dim %q, %c0 : {w.type_of(q)}",
            f"%size_q = tensor.dim %q, %c2 : {w.type_of(q)}",
            f"%size_k = tensor.dim %k, %c1 : {w.type_of(k)}",
            "%surplus = arith.subi %size_k, %size_q : index",
            "%shift = arith.index_cast %surplus : index to i32",
        ]
        return w.function(arguments, results, prelude)

    def arguments(self, seed=0):
        shapes = [[vars(self)[axis] for axis in axes] for axes in ("hgqd", "hkd", "hke", "gqk")]
        q, k, v, bias = normal(self.element, *shapes, seed=seed)
        lengths = np.random.default_rng(seed).integers(-3, self.k + 4, self.h, np.int32)
        return [q, k, v, lengths, *[bias] * self.has_bias]

    @np.errstate(all="ignore")
    def reference(self, q, k, v, lengths, bias=0):
        logits = np.einsum("hgqd,hkd->hgqk", q, k, optimize=True) / np.sqrt(self.d)
        logits = (2 * np.tanh(logits / 2) if self.has_cap else logits) + bias
        if self.mask:
            i, j = np.indices((self.q, self.k))
            seen = MASKS[self.mask][1](i, j, lengths[:, None, None, None], self.k - self.q)
            hidden = np.float32(logits + self.fill) if self.adds_mask else self.fill
            logits = np.where(seen, logits, hidden)
        peaks = logits.max(-1, keepdims=True, initial=LOWEST if self.is_safe else -np.inf)
        weights = np.exp(logits - peaks)
        totals = weights.sum(-1, keepdims=True)
        share = np.where(self.is_safe & (totals == 0), 0, 1 / totals)
        sums = weights @ v[:, None] * share if self.divides_last else weights * share @ v[:, None]
        lse = (peaks + np.log(totals))[..., 0]
        return [np.einsum(f"hgqe->{self.output}", sums), *[lse] * self.has_lse]

    def check(self, tirx, arguments=None, **options):
        """Runs the program, compares its results, and gives the names of its kernels."""
        arguments = arguments or self.arguments()
        expected = self.reference(*arguments)
        run = tirx.run(self.source(), arguments, outputs=len(expected), **options)
        for actual, wanted, element in zip(
            run.outputs, expected, [self.element, "f32"], strict=False
        ):
            is_finite = np.isfinite(wanted)
            np.testing.assert_array_equal(actual[~is_finite], wanted[~is_finite])
            for is_huge in (False, True):
                part = is_finite & ((np.abs(wanted) > 1e8) == is_huge)
                assert_close(actual[part], wanted[part], element)
        return run.kernels
