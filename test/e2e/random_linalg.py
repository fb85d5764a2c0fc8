"""A seeded generator of linalg graphs, evaluated in NumPy as they are built.

Values are whole numbers that their types hold exactly, so results must be equal whatever is fused.
A dimension is a letter, which stands for the same size, static or dynamic, throughout a graph.
"""

import random
from dataclasses import dataclass

import numpy as np

SIZES = [1, 1, 2, 3, 8, 17, 40, 64, 72, 130]
RARE_SIZES = [0, 1100, 4096, 9000, 19_999]
MAX_ELEMENTS = 40_000
NARROW_LIMIT = 256  # bf16 holds every whole number up to here.
WIDE_LIMIT = 2**24
BITS = {"bf16": 16, "f16": 16, "f32": 32, "f64": 64, "i8": 8, "i16": 16, "i32": 32, "i64": 64}


@dataclass(frozen=True)
class Tensor:
    name: str
    letters: str
    element: str
    values: np.ndarray

    @property
    def bound(self):
        return int(np.abs(self.values).max(initial=0))

    @property
    def data(self):
        """The values as tirx-run takes them."""
        is_float = "f" in self.element
        return self.values.astype(np.float32 if is_float else f"int{BITS[self.element]}")


def spread(tensor, letters):
    """The values, arranged to broadcast along `letters`."""
    order = [tensor.letters.index(letter) for letter in letters if letter in tensor.letters]
    missing = [axis for axis, letter in enumerate(letters) if letter not in tensor.letters]
    return np.expand_dims(tensor.values.transpose(order), missing)


class Graph:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.sizes = {letter: self.random.choice(SIZES) for letter in "ijkl"}
        if self.random.random() < 0.25:
            self.sizes["i"] = self.random.choice(RARE_SIZES)
        self.dynamic = [letter for letter in self.sizes if self.random.random() < 0.25]
        self.arguments, self.lines, self.tensors, self.size_names = [], [], [], {}
        self.count, self.callees = 0, []
        self.argument(self.some_letters(self.random.choice([2, 2, 3])))
        for _ in range(self.random.randint(2, 8)):
            self.tensors.append(self.random.choice(self.makers())(self.recent()))
        if self.tensors[-1].name.startswith("%arg"):
            self.tensors.append(self.elementwise(self.tensors[-1]))
        self.results = [self.tensors[-1], *self.random.sample(self.tensors, seed % 3)]

    def makers(self):
        """Each takes a tensor, and gives a new one or else the same."""
        makers = [self.elementwise] * 4 + [self.product] * 3 + [self.rearrange] * 2
        return makers + [self.center] * 3 + [self.reduce, self.reshape, self.add_position]

    def type(self, letters, element):
        sizes = ["?" if letter in self.dynamic else self.sizes[letter] for letter in letters]
        return f"tensor<{''.join(f'{size}x' for size in sizes)}{element}>"

    def type_of(self, tensor):
        return self.type(tensor.letters, tensor.element)

    def shape(self, letters):
        return [self.sizes[letter] for letter in letters]

    def fits(self, letters):
        return np.prod([max(size, 1) for size in self.shape(letters)]) <= MAX_ELEMENTS

    def some_letters(self, count, among="ijkl"):
        letters = "".join(self.random.sample(among, min(count, len(among))))
        return next(letters[i:] for i in range(count + 1) if self.fits(letters[i:]))

    def define(self, text):
        self.count += 1
        self.lines.append(f"%v{self.count} = {text}")
        return f"%v{self.count}"

    def argument(self, letters, element=None):
        values = self.numbers.integers(-3, 4, self.shape(letters))
        element = element or self.random.choice(["bf16", "bf16", "f32"])
        tensor = Tensor(f"%arg{len(self.arguments)}", letters, element, np.asarray(values))
        self.arguments.append(tensor)
        self.tensors.append(tensor)
        return self.measure(tensor)

    def measure(self, tensor):
        """Names the dynamic sizes that no earlier tensor has."""
        for axis, letter in enumerate(tensor.letters):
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
        return self.fill(letters, "f32", self.random.choice([0, 0, 0, 2]))

    def constant(self, number, element):
        return self.define(f"arith.constant {number}{'.0' * ('f' in element)} : {element}")

    def fill(self, letters, element, number):
        empty = self.empty(letters, element)
        scalar, type_ = self.constant(number, element), self.type_of(empty)
        text = f"linalg.fill ins({scalar} : {element}) outs({empty.name} : {type_}) -> {type_}"
        return Tensor(self.define(text), letters, element, empty.values + number)

    def generics(self, inputs, outs, body, values, subscripts=None):
        """In `body`, the inputs are %x and %y and the outputs %z and %z2. It defines %result and
        %result2. `subscripts` replaces the letters of the first input."""
        indices = [list(x.letters) for x in (*inputs, *outs)]
        indices[0] = subscripts or indices[0]
        loops = [*outs[0].letters, *(i for each in indices for i in each if len(i) == 1)]
        loops = list(dict.fromkeys(loops))
        maps = [f"affine_map<({', '.join(loops)}) -> ({', '.join(each)})>" for each in indices]
        kinds = ['"parallel"' if loop in outs[0].letters else '"reduction"' for loop in loops]
        names = [*"xy"[: len(inputs)], "z", "z2"]
        scalars = [f"%{name}: {x.element}" for name, x in zip(names, inputs + outs, strict=False)]
        yielded = ", ".join(["%result" if body else "%x", "%result2"][: len(outs)])
        types = ", ".join(map(self.type_of, outs))
        self.count += 1
        self.lines.append(
            f"%v{self.count}:{len(outs)} = linalg.generic {{indexing_maps = [{', '.join(maps)}],"
            f" iterator_types = [{', '.join(kinds)}]}}"
            f" ins({', '.join(x.name for x in inputs)} : {', '.join(map(self.type_of, inputs))})"
            f" outs({', '.join(x.name for x in outs)} : {types}) {{"
            f"\n  ^bb0({', '.join(scalars)}):\n    {body}"
            f"\n    linalg.yield {yielded} : {', '.join(x.element for x in outs)}"
            f"\n  }} -> ({types})"
        )
        return [
            Tensor(f"%v{self.count}#{i}", x.letters, x.element, np.broadcast_to(v, x.values.shape))
            for i, (x, v) in enumerate(zip(outs, values, strict=True))
        ]

    def generic(self, inputs, out, body, values, subscripts=None):
        return self.generics(inputs, [out], body, [values], subscripts)[0]

    def convert(self, x, element):
        """The type must hold the values."""
        if x.element == element:
            return x
        widens = BITS[x.element] < BITS[element]
        if ("f" in x.element) != ("f" in element):
            op = "sitofp" if "f" in element else "fptosi"
        elif BITS[x.element] == BITS[element]:
            return self.convert(self.convert(x, "f32"), element)
        else:
            op = [["trunci", "extsi"], ["truncf", "extf"]]["f" in element][widens]
        body = f"%result = arith.{op} %x : {x.element} to {element}"
        return self.generic([x], self.empty(x.letters, element), body, x.values)

    def small(self, x):
        """Keeps sums and products of the result exact."""
        if x.bound**2 <= NARROW_LIMIT // 2:
            return x
        x = x if "f" in x.element else self.convert(x, "f32")
        body = f"%whole = arith.fptosi %x : {x.element} to i32 %seven = arith.constant 7 : i32"
        body += " %rest = arith.remsi %whole, %seven : i32"
        body += " %result = arith.sitofp %rest : i32 to bf16"
        return self.generic([x], self.empty(x.letters, "bf16"), body, np.fmod(x.values, 7))

    def operand_for(self, x):
        return self.over([letter for letter in x.letters if self.random.random() < 0.8])

    def center(self, x):
        """Combines each element with a sum over its row, as softmax and norms do."""
        return self.elementwise(x, self.reduce(x))

    def elementwise(self, x, y=None):
        y = y or self.operand_for(x)
        op, meaning = self.random.choice(
            [("addf", np.add), ("subf", np.subtract), ("mulf", np.multiply), ("maxnumf", np.fmax)]
        )
        if (x.bound + 1) * (y.bound + 1) > WIDE_LIMIT:
            x, y = self.small(x), self.small(y)
        values = meaning(x.values, spread(y, x.letters))
        is_narrow = (
            x.element == y.element == "bf16" and np.abs(values).max(initial=0) <= NARROW_LIMIT
        )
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
        x = self.convert(self.small(x), "bf16")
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
        neutral = 0 if op == "addf" else WIDE_LIMIT
        total = meaning.reduce(
            spread(x, gone + out.letters), axis=tuple(range(len(gone))), initial=neutral
        )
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
        kept = "{bufferization.writable = false}"
        parameters = ", ".join(f"{x.name}: {self.type_of(x)} {kept}" for x in self.arguments)
        types = ", ".join(map(self.type_of, self.results))
        ending = f"return {', '.join(x.name for x in self.results)} : {types}"
        lines = [f"func.func @random({parameters}) -> ({types}) {{", *self.lines, ending]
        return "\n  ".join(lines) + "\n}\n" + "".join(self.callees)
