"""Matmuls as a frontend writes them, and the sizes of the programs that JAX lowers."""

from dataclasses import dataclass
from typing import ClassVar


@dataclass(frozen=True)
class Product:
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        return f"{self.m}x{self.n}x{self.k}"

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k


@dataclass(frozen=True)
class Matmul(Product):
    work: ClassVar[str] = "matmul"
    element: str = "bf16"
    transposed_b: bool = False

    def source(self) -> str:
        a = f"tensor<{self.m}x{self.k}x{self.element}>"
        b_shape = f"{self.n}x{self.k}" if self.transposed_b else f"{self.k}x{self.n}"
        b = f"tensor<{b_shape}x{self.element}>"
        c = f"tensor<{self.m}x{self.n}x{self.element}>"
        maps = ", ".join(f"affine_map<(m, n, k) -> ({axes})>" for axes in ("m, k", "n, k", "m, n"))
        indexing = f"indexing_maps = [{maps}] " if self.transposed_b else ""
        return f"""\
func.func @main(%a: {a}, %b: {b}) -> {c} {{
  %zero = arith.constant 0.0 : {self.element}
  %empty = tensor.empty() : {c}
  %zeros = linalg.fill ins(%zero : {self.element}) outs(%empty : {c}) -> {c}
  %c = linalg.matmul {indexing}ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
  return %c : {c}
}}
"""


@dataclass(frozen=True)
class Fp8Matmul(Product):
    """Of e4m3, with B stored NxK and a scale for each operand. A `result` of f32 shows how exact
    the sums are, which rounding to bf16 hides."""

    result: str = "bf16"

    @property
    def work(self) -> str:
        return "fp8" if self.result == "bf16" else f"fp8 to {self.result}"

    def source(self) -> str:
        a, b = (f"tensor<{rows}x{self.k}xf8E4M3FN>" for rows in (self.m, self.n))
        sums, c = (f"tensor<{self.m}x{self.n}x{element}>" for element in ("f32", self.result))
        maps = ", ".join(f"affine_map<(m, n, k) -> ({axes})>" for axes in ("m, k", "n, k", "m, n"))
        rounding = "" if c == sums else f"%c = arith.truncf %scaled : {sums} to {c}"
        return f"""\
func.func @main(%a: {a}, %b: {b}, %a_scale: tensor<f32>, %b_scale: tensor<f32>) -> {c} {{
  %zeros = arith.constant dense<0.0> : {sums}
  %sums = linalg.matmul indexing_maps = [{maps}]
      ins(%a, %b : {a}, {b}) outs(%zeros : {sums}) -> {sums}
  %scale = arith.mulf %a_scale, %b_scale : tensor<f32>
  %empty = tensor.empty() : {sums}
  %scales = linalg.broadcast ins(%scale : tensor<f32>) outs(%empty : {sums}) dimensions = [0, 1]
  %scaled = arith.mulf %sums, %scales : {sums}
  {rounding}
  return {"%c" if rounding else "%scaled"} : {c}
}}
"""


@dataclass(frozen=True)
class Compilation:
    """Times the compilers, and not the product."""

    work: ClassVar[str] = "compile"
    matmul: Matmul

    def __str__(self) -> str:
        return str(self.matmul)


@dataclass(frozen=True)
class Model:
    """A function of jax_programs.py, on bf16."""

    name: str
    tokens: int = 4096
    width: int = 4096
    hidden: int = 14336
    head_size: int = 128

    @property
    def work(self) -> str:
        return "decoder" if self.name == "decoder_block" else "epilogues"

    def __str__(self) -> str:
        return self.name

    def shapes(self) -> list[tuple[int, ...]]:
        """Of the arguments."""
        x, up, down = (
            (self.tokens, self.width),
            (self.hidden, self.width),
            (self.width, self.hidden),
        )
        attention = [(3 * self.width, self.width), (self.width, self.width)]
        shapes: dict[str, list[tuple[int, ...]]] = {
            "linear_gelu": [x, up, (self.hidden,)],
            "matmul_exp": [x, down],
            "swiglu_mlp": [x, up, up, down],
            "decoder_block": [x, (self.width,), *attention, up, up, down],
        }
        return shapes[self.name]

    @property
    def operations(self) -> int:
        """Of the products, with half of causal attention's."""
        weights = sum(shape[0] * shape[1] for shape in self.shapes()[1:] if len(shape) == 2)
        attention = self.tokens * self.width if self.name == "decoder_block" else 0
        return 2 * self.tokens * (weights + attention)
