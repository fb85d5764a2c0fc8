"""A seeded generator of linalg graphs, evaluated in NumPy as they are built.

Values are whole numbers that their types hold exactly, so results must be equal whatever is fused.
A dimension is a letter, which stands for the same size, static or dynamic, throughout a graph.
"""

import random
from dataclasses import dataclass

import numpy as np

SIZES = [1, 1, 2, 3, 8, 17, 40, 64, 72, 130]
MAX_ELEMENTS = 40_000
NARROW_LIMIT = 256  # bf16 holds every whole number up to here.
WIDE_LIMIT = 2**24


@dataclass(frozen=True)
class Tensor:
    name: str
    letters: str
    element: str
    values: np.ndarray

    @property
    def bound(self):
        return int(np.abs(self.values).max())


def spread(tensor, letters):
    """The values, arranged to broadcast along `letters`."""
    order = [tensor.letters.index(letter) for letter in letters if letter in tensor.letters]
    missing = [axis for axis, letter in enumerate(letters) if letter not in tensor.letters]
    return np.expand_dims(tensor.values.transpose(order), missing)


class Graph:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.sizes = {letter: self.random.choice(SIZES) for letter in "ijkl"}
        self.dynamic = [letter for letter in self.sizes if self.random.random() < 0.25]
        self.arguments, self.lines, self.tensors, self.size_names = [], [], [], {}
        self.count = 0
        self.argument(self.some_letters(2))
        makers = [self.elementwise] * 4 + [self.product] * 3 + [self.rearrange] * 2
        makers += [self.reduce, self.reshape, self.add_position]
        for _ in range(self.random.randint(2, 7)):
            self.tensors.append(self.random.choice(makers)(self.recent()))
        self.results = [self.tensors[-1], *self.random.sample(self.tensors, seed % 3)]

    def type(self, letters, element):
        sizes = ["?" if letter in self.dynamic else self.sizes[letter] for letter in letters]
        return f"tensor<{''.join(f'{size}x' for size in sizes)}{element}>"

    def type_of(self, tensor):
        return self.type(tensor.letters, tensor.element)

    def shape(self, letters):
        return [self.sizes[letter] for letter in letters]

    def fits(self, letters):
        return np.prod(self.shape(letters)) <= MAX_ELEMENTS

    def some_letters(self, count, among="ijkl"):
        letters = "".join(self.random.sample(among, min(count, len(among))))
        return letters if self.fits(letters) else letters[1:]

    def define(self, text):
        self.count += 1
        self.lines.append(f"%v{self.count} = {text}")
        return f"%v{self.count}"

    def argument(self, letters):
        values = self.numbers.integers(-3, 4, self.shape(letters))
        element = self.random.choice(["bf16", "bf16", "f32"])
        tensor = Tensor(f"%arg{len(self.arguments)}", letters, element, np.asarray(values))
        self.arguments.append(tensor)
        self.tensors.append(tensor)
        for axis, letter in enumerate(letters):
            if letter in self.dynamic and letter not in self.size_names:
                position = self.define(f"arith.constant {axis} : index")
                text = f"tensor.dim {tensor.name}, {position} : {self.type_of(tensor)}"
                self.size_names[letter] = self.define(text)
        return tensor

    def recent(self):
        return self.random.choice(self.tensors[-1:] * len(self.tensors) + self.tensors)

    def over(self, letters):
        """An old or new tensor with those dimensions, in any order."""
        known = [tensor for tensor in self.tensors if set(tensor.letters) == set(letters)]
        if known and self.random.random() < 0.6:
            return self.random.choice(known)
        return self.argument("".join(self.random.sample(letters, len(letters))))

    def empty(self, letters, element):
        sizes = ", ".join(self.size_names[letter] for letter in letters if letter in self.dynamic)
        name = self.define(f"tensor.empty({sizes}) : {self.type(letters, element)}")
        return Tensor(name, letters, element, np.zeros(self.shape(letters), int))

    def initial(self, letters):
        """What a reduction starts from: a fill, or another tensor."""
        if self.random.random() < 0.3:
            return self.convert(self.small(self.over(letters)), "f32")
        number, empty = self.random.choice([0, 0, 0, 2]), self.empty(letters, "f32")
        scalar, type_ = self.define(f"arith.constant {number}.0 : f32"), self.type_of(empty)
        name = self.define(
            f"linalg.fill ins({scalar} : f32) outs({empty.name} : {type_}) -> {type_}"
        )
        return Tensor(name, letters, "f32", empty.values + number)

    def generic(self, inputs, out, body, values):
        """In `body`, the inputs are %x and %y and the output is %z. It defines %result."""
        operands = [*inputs, out]
        loops = list(dict.fromkeys(out.letters + "".join(x.letters for x in inputs)))
        maps = [f"affine_map<({', '.join(loops)}) -> ({', '.join(x.letters)})>" for x in operands]
        kinds = ['"parallel"' if loop in out.letters else '"reduction"' for loop in loops]
        scalars = [f"%{name}: {x.element}" for name, x in zip("xy", inputs, strict=False)]
        name = self.define(
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}],"
            f" iterator_types = [{', '.join(kinds)}]}}"
            f" ins({', '.join(x.name for x in inputs)} : {', '.join(map(self.type_of, inputs))})"
            f" outs({out.name} : {self.type_of(out)}) {{"
            f"\n  ^bb0({', '.join(scalars)}, %z: {out.element}):\n    {body}"
            f"\n    linalg.yield {'%result' if body else '%x'} : {out.element}"
            f"\n  }} -> {self.type_of(out)}"
        )
        return Tensor(name, out.letters, out.element, np.broadcast_to(values, out.values.shape))

    def convert(self, x, element):
        if x.element == element:
            return x
        body = f"%result = arith.{'extf' if element == 'f32' else 'truncf'} %x"
        out = self.empty(x.letters, element)
        return self.generic([x], out, f"{body} : {x.element} to {element}", x.values)

    def small(self, x):
        """Keeps sums and products of the result exact."""
        if x.bound**2 <= NARROW_LIMIT // 2:
            return x
        body = f"%whole = arith.fptosi %x : {x.element} to i32 %seven = arith.constant 7 : i32"
        body += " %rest = arith.remsi %whole, %seven : i32"
        body += " %result = arith.sitofp %rest : i32 to bf16"
        return self.generic([x], self.empty(x.letters, "bf16"), body, np.fmod(x.values, 7))

    def elementwise(self, x):
        kept = [letter for letter in x.letters if self.random.random() < 0.8]
        y = self.over(kept)
        op, meaning = self.random.choice(
            [("addf", np.add), ("subf", np.subtract), ("mulf", np.multiply), ("maxnumf", np.fmax)]
        )
        if (x.bound + 1) * (y.bound + 1) > WIDE_LIMIT:
            x, y = self.small(x), self.small(y)
        values = meaning(x.values, spread(y, x.letters))
        is_narrow = x.element == y.element == "bf16" and np.abs(values).max() <= NARROW_LIMIT
        element = "bf16" if is_narrow else "f32"
        inputs = [self.convert(x, element), self.convert(y, element)]
        body = f"%result = arith.{op} %x, %y : {element}"
        return self.generic(inputs, self.empty(x.letters, element), body, values)

    def add_position(self, x):
        if not x.letters:
            return x
        x, axis = self.convert(self.small(x), "f32"), self.random.randrange(len(x.letters))
        body = f"%at = linalg.index {axis} : index %whole = arith.index_cast %at : index to i32"
        body += " %float = arith.sitofp %whole : i32 to f32 %result = arith.addf %x, %float : f32"
        values = x.values + np.indices(x.values.shape)[axis]
        return self.generic([x], self.empty(x.letters, "f32"), body, values)

    def rearrange(self, x):
        """A transpose, and sometimes a broadcast too."""
        known = [c for c in self.sizes if c not in self.dynamic or c in self.size_names]
        letters = "".join(dict.fromkeys(x.letters + self.random.choice(known or [""])))
        letters = letters if self.fits(letters) else x.letters
        letters = "".join(self.random.sample(letters, len(letters)))
        return self.generic([x], self.empty(letters, x.element), "", spread(x, letters))

    def reshape(self, x):
        """Squares each element while the first two dimensions are one."""
        if len(x.letters) < 2 or set(x.letters) & set(self.dynamic):
            return x
        x = self.small(x)
        first, second, *rest = self.shape(x.letters)
        flat = f"tensor<{''.join(f'{n}x' for n in [first * second, *rest])}{x.element}>"
        groups, type_ = [[0, 1], *([axis] for axis in range(2, len(x.letters)))], self.type_of(x)
        joined = self.define(f"tensor.collapse_shape {x.name} {groups} : {type_} into {flat}")
        squared = self.define(f"arith.mulf {joined}, {joined} : {flat}")
        text = f"tensor.expand_shape {squared} {groups} output_shape {self.shape(x.letters)}"
        return Tensor(
            self.define(f"{text} : {flat} into {type_}"), x.letters, x.element, x.values**2
        )

    def reduce(self, x):
        x = self.convert(self.small(x), "f32")
        kept = self.some_letters(self.random.randint(0, max(len(x.letters) - 1, 0)), x.letters)
        out = self.initial(kept)
        op, meaning = self.random.choice([("addf", np.add), ("minimumf", np.minimum)])
        gone = "".join(letter for letter in x.letters if letter not in out.letters)
        total = meaning.reduce(spread(x, gone + out.letters), axis=tuple(range(len(gone))))
        body = f"%result = arith.{op} %z, %x : f32"
        return self.generic([x], out, body, meaning(out.values, total))

    def product(self, x):
        others = [letter for letter in self.sizes if letter not in x.letters]
        shared = self.some_letters(self.random.choice([1, 1, 1, 2]), x.letters)
        summed = shared[: self.random.randint(1, 2)]
        new = self.some_letters(1, others)
        kept = "".join(letter for letter in x.letters if letter not in summed) + new
        if not self.fits(kept) or not self.fits(shared + new):
            return x
        element = self.random.choice(["bf16", "bf16", "f32"])
        x, y = (self.convert(self.small(t), element) for t in (x, self.over(shared + new)))
        out = self.initial("".join(self.random.sample(kept, len(kept))))
        values = np.einsum(f"{x.letters},{y.letters}->{out.letters}", x.values, y.values)
        body = "%term = arith.mulf %x, %y : f32"
        if element == "bf16":
            body = "%u = arith.extf %x : bf16 to f32 %w = arith.extf %y : bf16 to f32"
            body += " %term = arith.mulf %u, %w : f32"
        body += " %result = arith.addf %z, %term : f32"
        return self.generic([x, y], out, body, out.values + values)

    @property
    def text(self):
        parameters = ", ".join(f"{x.name}: {self.type_of(x)}" for x in self.arguments)
        types = ", ".join(map(self.type_of, self.results))
        ending = f"return {', '.join(x.name for x in self.results)} : {types}"
        lines = [f"func.func @random({parameters}) -> ({types}) {{", *self.lines, ending]
        return "\n  ".join(lines) + "\n}\n"
