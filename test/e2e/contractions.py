"""Contractions in linalg, as frontends write them."""

from dataclasses import dataclass

import numpy as np
from harness import normal


@dataclass(frozen=True)
class Contraction:
    """An einsum of two operands. `sizes` makes the program static."""

    equation: str = "mk,kn->mn"
    element: str = "bf16"
    sizes: dict | None = None
    result: str | None = None  # The result's element, if it is wider.

    @property
    def subscripts(self):
        return self.equation.replace("->", ",").split(",")

    def type_of(self, letters, element, container="tensor"):
        sizes = "".join(f"{self.sizes[letter] if self.sizes else '?'}x" for letter in letters)
        return f"{container}<{sizes}{element}>"

    def types(self, container):
        elements = [self.element, self.element, self.result or self.element]
        return [
            self.type_of(letters, element, container)
            for letters, element in zip(self.subscripts, elements, strict=True)
        ]

    def maps(self):
        loops = ", ".join(dict.fromkeys(self.subscripts[2] + "".join(self.subscripts)))
        return ", ".join(f"affine_map<({loops}) -> ({', '.join(s)})>" for s in self.subscripts)

    def on_tensors(self):
        a, b, c = self.types("tensor")
        left, right, out = self.subscripts
        lines = []
        for letter in [] if self.sizes else out:
            name, letters, type_ = ("a", left, a) if letter in left else ("b", right, b)
            lines.append(f"%at_{letter} = arith.constant {letters.index(letter)} : index")
            lines.append(f"%size_{letter} = tensor.dim %{name}, %at_{letter} : {type_}")
        sizes = "" if self.sizes else ", ".join(f"%size_{letter}" for letter in out)
        element = self.result or self.element
        prologue = "\n".join(lines)
        return f"""
func.func @main(%a: {a}, %b: {b}) -> {c} {{
  {prologue}
  %zero = arith.constant {"0" if element[0] == "i" else "0.0"} : {element}
  %empty = tensor.empty({sizes}) : {c}
  %init = linalg.fill ins(%zero : {element}) outs(%empty : {c}) -> {c}
  %c = linalg.contract indexing_maps = [{self.maps()}]
      ins(%a, %b : {a}, {b}) outs(%init : {c}) -> {c}
  return %c : {c}
}}"""

    def on_memrefs(self):
        """Adds the product to a third argument."""
        a, b, c = self.types("memref")
        return f"""
func.func @main(%a: {a}, %b: {b}, %c: {c}) {{
  linalg.contract indexing_maps = [{self.maps()}] ins(%a, %b : {a}, {b}) outs(%c : {c})
  return
}}"""

    def operands(self, seed=0, **sizes):
        sizes = self.sizes or sizes
        shapes = [[sizes[letter] for letter in letters] for letters in self.subscripts[:2]]
        return normal(self.element, *shapes, seed=seed)

    def reference(self, a, b):
        return np.einsum(self.equation, a, b, optimize=True)


MATMUL = Contraction()
