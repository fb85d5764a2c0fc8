"""Attention as a frontend writes it: two products and a softmax, each a linalg op or several."""

import math
from dataclasses import dataclass
from typing import ClassVar


def _generic(result: str, maps: str, operands: list[tuple[str, str]], body: str) -> str:
    """`maps` is as in an einsum over "hqkd". The last operand is the output."""
    axes = [axis for axis in "hqkd" if axis in maps]
    indexing = ", ".join(
        f"affine_map<({', '.join(axes)}) -> ({', '.join(used)})>" for used in maps.split()
    )
    kinds = ", ".join('"parallel"' if axis in maps.split()[-1] else '"reduction"' for axis in axes)
    *inputs, (output, output_type) = operands
    arguments = ", ".join(
        f"%x{position}: {tensor.rsplit('x', 1)[1][:-1]}"
        for position, (_, tensor) in enumerate(operands)
    )
    return f"""\
  {result} = linalg.generic {{indexing_maps = [{indexing}], iterator_types = [{kinds}]}}
      ins({", ".join(name for name, _ in inputs)} : {", ".join(tensor for _, tensor in inputs)})
      outs({output} : {output_type}) {{
    ^bb0({arguments}):
{body}
  }} -> {output_type}
"""


@dataclass(frozen=True)
class Attention:
    work: ClassVar[str] = "attention"
    heads: int  # Of all sequences together.
    length: int
    head_size: int
    causal: bool
    element: str = "bf16"
    few_queries: int = 0  # In decoding; otherwise there are as many as keys.

    def __str__(self) -> str:
        kind = f" q={self.few_queries}" if self.few_queries else " causal" * self.causal
        return f"{self.heads}x{self.length}x{self.head_size}{kind}"

    @property
    def queries(self) -> int:
        return self.few_queries or self.length

    @property
    def operations(self) -> int:
        return (2 if self.causal else 4) * self.heads * self.queries * self.length * self.head_size

    def source(self) -> str:
        element, rows = self.element, f"{self.heads}x{self.queries}"
        keys = f"tensor<{self.heads}x{self.length}x{self.head_size}x{element}>"
        data, sums = (f"tensor<{rows}x{self.head_size}x{kind}>" for kind in (element, "f32"))
        weights, scores = (f"tensor<{rows}x{self.length}x{kind}>" for kind in (element, "f32"))
        row = f"tensor<{rows}xf32>"
        product = f"""\
      %a = arith.extf %x0 : {element} to f32
      %b = arith.extf %x1 : {element} to f32
      %ab = arith.mulf %a, %b : f32
      %y = arith.addf %x2, %ab : f32
      linalg.yield %y : f32"""
        mask = """\
      %i = linalg.index 1 : index
      %j = linalg.index 2 : index
      %seen = arith.cmpi sge, %i, %j : index
      %masked = arith.select %seen, %y, %lowest : f32
      linalg.yield %masked : f32"""
        scale = "      %y = arith.mulf %x0, %scale : f32\n"
        scale += mask if self.causal else "      linalg.yield %y : f32"
        peak, total = (
            f"      %y = arith.{op} %x1, %x0 : f32\n      linalg.yield %y : f32"
            for op in ("maximumf", "addf")
        )
        exp = "      %d = arith.subf %x0, %x1 : f32\n      %y = math.exp %d : f32\n"
        exp += "      linalg.yield %y : f32"
        narrow = f"      %n = arith.truncf %y : f32 to {element}\n      linalg.yield %n : {element}"
        divide = "      %y = arith.divf %x0, %x1 : f32\n" + narrow
        steps = [
            ("%s", "hqd hkd hqk", [("%q", data), ("%k", keys), ("%s0", scores)], product),
            ("%t", "hqk hqk", [("%s", scores), ("%scores", scores)], scale),
            ("%m", "hqk hq", [("%t", scores), ("%m0", row)], peak),
            ("%e", "hqk hq hqk", [("%t", scores), ("%m", row), ("%scores", scores)], exp),
            ("%l", "hqk hq", [("%e", scores), ("%l0", row)], total),
            ("%p", "hqk hq hqk", [("%e", scores), ("%l", row), ("%weights", weights)], divide),
            ("%o", "hqk hkd hqd", [("%p", weights), ("%v", keys), ("%o0", sums)], product),
            ("%r", "hqd hqd", [("%o", sums), ("%data", data)], narrow.replace("%y", "%x0")),
        ]
        return f"""\
func.func @main(%q: {data}, %k: {keys}, %v: {keys}) -> {data} {{
  %zero = arith.constant 0.0 : f32
  %lowest = arith.constant 0xFF800000 : f32
  %scale = arith.constant {1 / math.sqrt(self.head_size):.9e} : f32
  %scores = tensor.empty() : {scores}
  %weights = tensor.empty() : {weights}
  %row = tensor.empty() : {row}
  %sums = tensor.empty() : {sums}
  %data = tensor.empty() : {data}
  %s0 = linalg.fill ins(%zero : f32) outs(%scores : {scores}) -> {scores}
  %m0 = linalg.fill ins(%lowest : f32) outs(%row : {row}) -> {row}
  %l0 = linalg.fill ins(%zero : f32) outs(%row : {row}) -> {row}
  %o0 = linalg.fill ins(%zero : f32) outs(%sums : {sums}) -> {sums}
{"".join(_generic(*step) for step in steps)}\
  return %r : {data}
}}
"""
