"""Layers as a frontend writes them: one linalg op for each step, and nothing fused."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

EPSILON = 1e-5


@dataclass(frozen=True)
class Tensor:
    """Each of `axes` is a letter, which stands for one size throughout a function."""

    name: str
    axes: str
    element: str


class Function:
    def __init__(self, sizes: dict[str, int], dynamic: bool) -> None:
        self.sizes = sizes
        self.arguments: list[Tensor] = []
        self._dynamic = dynamic
        self._lines: list[str] = []

    def _type(self, tensor: Tensor) -> str:
        sizes = "".join(f"{'?' if self._dynamic else self.sizes[axis]}x" for axis in tensor.axes)
        return f"tensor<{sizes}{tensor.element}>"

    def _define(self, text: str) -> str:
        self._lines.append(f"%v{len(self._lines)} = {text}")
        return f"%v{len(self._lines) - 1}"

    def _size(self, axis: str) -> str:
        source = next(tensor for tensor in self.arguments if axis in tensor.axes)
        position = self._define(f"arith.constant {source.axes.index(axis)} : index")
        return self._define(f"tensor.dim {source.name}, {position} : {self._type(source)}")

    def _empty(self, axes: str, element: str) -> Tensor:
        sizes = ", ".join(self._size(axis) for axis in axes if self._dynamic)
        name = self._define(f"tensor.empty({sizes}) : {self._type(Tensor('', axes, element))}")
        return Tensor(name, axes, element)

    def _generic(self, inputs: Sequence[Tensor], out: Tensor, body: str) -> Tensor:
        """In `body`, the inputs are %x and %y and the output is %z. It defines %result."""
        loops = ", ".join(dict.fromkeys(out.axes + "".join(x.axes for x in inputs)))
        maps = [f"affine_map<({loops}) -> ({', '.join(x.axes)})>" for x in (*inputs, out)]
        kinds = ['"parallel"' if loop in out.axes else '"reduction"' for loop in loops[::3]]
        scalars = "".join(f"%{name}: {x.element}, " for name, x in zip("xy", inputs, strict=False))
        name = self._define(
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], "
            f"iterator_types = [{', '.join(kinds)}]}} "
            f"ins({', '.join(x.name for x in inputs)} : {', '.join(map(self._type, inputs))}) "
            f"outs({out.name} : {self._type(out)}) {{\n  ^bb0({scalars}%z: {out.element}):\n"
            f"    {body}\n    linalg.yield %result : {out.element}\n  }} -> {self._type(out)}"
        )
        return Tensor(name, out.axes, out.element)

    def _fill(self, axes: str, scalar: str) -> Tensor:
        empty = self._empty(axes, "f32")
        type_ = self._type(empty)
        name = self._define(
            f"linalg.fill ins({scalar} : f32) outs({empty.name} : {type_}) -> {type_}"
        )
        return Tensor(name, axes, "f32")

    def argument(self, axes: str, element: str) -> Tensor:
        self.arguments.append(Tensor(f"%arg{len(self.arguments)}", axes, element))
        return self.arguments[-1]

    def constant(self, value: float, axes: str = "") -> Tensor:
        literal = "0xFF800000" if value == float("-inf") else f"{value:.9e}"
        return self._fill(axes, self._define(f"arith.constant {literal} : f32"))

    def apply(self, op: str, *inputs: Tensor) -> Tensor:
        """An elementwise op. The first input has all the axes."""
        out = self._empty(inputs[0].axes, inputs[0].element)
        operands = ", ".join(["%x", "%y"][: len(inputs)])
        return self._generic(inputs, out, f"%result = {op} {operands} : {out.element}")

    def convert(self, x: Tensor, element: str = "f32") -> Tensor:
        if x.element == element:
            return x
        op = "arith.extf" if element == "f32" else "arith.truncf"
        body = f"%result = {op} %x : {x.element} to {element}"
        return self._generic([x], self._empty(x.axes, element), body)

    def reduce(self, op: str, x: Tensor, kept: str, initial: float = 0) -> Tensor:
        return self._generic([x], self.constant(initial, kept), f"%result = {op} %z, %x : f32")

    def row_mean(self, x: Tensor) -> Tensor:
        count = self._define(f"arith.index_cast {self._size(x.axes[-1])} : index to i64")
        divisor = self._fill("", self._define(f"arith.sitofp {count} : i64 to f32"))
        return self.apply("arith.divf", self.reduce("arith.addf", x, x.axes[:-1]), divisor)

    def product(self, x: Tensor, y: Tensor, axes: str) -> Tensor:
        body = "%term = arith.mulf %x, %y : f32 %result = arith.addf %z, %term : f32"
        return self._generic([self.convert(x), self.convert(y)], self.constant(0, axes), body)

    def text(self, result: Tensor) -> str:
        parameters = ", ".join(f"{x.name}: {self._type(x)}" for x in self.arguments)
        heading = f"func.func @main({parameters}) -> {self._type(result)} {{"
        ending = f"return {result.name} : {self._type(result)}"
        return "\n  ".join([heading, *self._lines, ending]) + "\n}\n"


def softmax(f: Function, element: str) -> Tensor:
    x = f.convert(f.argument("ij", element))
    peak = f.reduce("arith.maximumf", x, "i", float("-inf"))
    weights = f.apply("math.exp", f.apply("arith.subf", x, peak))
    return f.apply("arith.divf", weights, f.reduce("arith.addf", weights, "i"))


def normalize(f: Function, x: Tensor, element: str) -> Tensor:
    power = f.apply("arith.addf", f.row_mean(f.apply("arith.mulf", x, x)), f.constant(EPSILON))
    scaled = f.apply("arith.mulf", x, f.apply("math.rsqrt", power))
    return f.apply("arith.mulf", scaled, f.convert(f.argument("j", element)))


def rmsnorm(f: Function, element: str) -> Tensor:
    return normalize(f, f.convert(f.argument("ij", element)), element)


def layernorm(f: Function, element: str) -> Tensor:
    x = f.convert(f.argument("ij", element))
    scaled = normalize(f, f.apply("arith.subf", x, f.row_mean(x)), element)
    return f.apply("arith.addf", scaled, f.convert(f.argument("j", element)))


def summing(kept: str) -> Callable[[Function, str], Tensor]:
    return lambda f, element: f.reduce("arith.addf", f.convert(f.argument("ij", element)), kept)


def add(f: Function, element: str) -> Tensor:
    return f.apply("arith.addf", f.argument("ij", element), f.argument("ij", element))


def linear_gelu(f: Function, element: str) -> Tensor:
    """GELU in its tanh form, which is also what cuBLASLt computes."""
    product = f.product(f.argument("ik", element), f.argument("jk", element), "ij")
    x = f.apply("arith.addf", product, f.convert(f.argument("j", element)))
    cubic = f.apply("arith.mulf", x, f.constant(0.044715))
    cubic = f.apply("arith.mulf", f.apply("arith.mulf", cubic, x), x)
    angle = f.apply("arith.mulf", f.apply("arith.addf", x, cubic), f.constant(0.7978845608))
    gate = f.apply("arith.addf", f.apply("math.tanh", angle), f.constant(1))
    return f.apply("arith.mulf", f.apply("arith.mulf", x, f.constant(0.5)), gate)


LAYERS: dict[str, Callable[[Function, str], Tensor]] = {
    "softmax": softmax,
    "rmsnorm": rmsnorm,
    "layernorm": layernorm,
    "sum": summing(""),
    "row_sum": summing("i"),
    "column_sum": summing("j"),
    "add": add,
    "linear_gelu": linear_gelu,
}


@dataclass(frozen=True)
class Layer:
    """`sizes` are rows and columns, and for a product its depth."""

    work: ClassVar[str] = "layers"
    name: str
    sizes: tuple[int, ...]
    element: str
    dynamic: bool = False

    def __str__(self) -> str:
        return f"{self.name} {'x'.join(map(str, self.sizes))} {self.element}"

    def _build(self) -> tuple[Function, Tensor]:
        function = Function(dict(zip("ijk", self.sizes, strict=False)), self.dynamic)
        return function, function.convert(LAYERS[self.name](function, self.element), self.element)

    def source(self) -> str:
        function, result = self._build()
        return function.text(result)

    def shapes(self) -> list[list[int]]:
        """Of the arguments, and last of the result."""
        function, result = self._build()
        return [[function.sizes[axis] for axis in x.axes] for x in (*function.arguments, result)]
