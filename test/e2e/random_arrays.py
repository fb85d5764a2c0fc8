"""Random linalg graphs that also have the ops with no fast form."""

import numpy as np
from random_linalg import BITS, Graph, Tensor, spread

# With %x and a divisor %y that is not zero.
INTEGER_OPS = {
    "addi": np.add,
    "muli": np.multiply,
    "xori": np.bitwise_xor,
    "minsi": np.minimum,
    "remsi": np.fmod,
    "floordivsi": np.floor_divide,
    "ceildivsi": lambda x, y: -(-x // y),
    "divsi": lambda x, y: (x - np.fmod(x, y)) // y,
}
FLOAT_OPS = {"subf": np.subtract, "mulf": np.multiply, "remf": np.fmod, "minnumf": np.minimum}


def listed(items):
    return f"[{', '.join(map(str, items))}]"


class ArrayGraph(Graph):
    def makers(self):
        along_one = [self.pad, self.slice, self.concatenate, self.gather, self.merge, self.split]
        along_one += [self.window, self.window, self.argmax, self.recur, self.update]
        makers = [lambda x, maker=maker: self.along_any(maker, x) for maker in along_one]
        makers += [self.arithmetic, self.arithmetic, self.two_sums, self.call, self.branch]
        return makers * 2 + super().makers()

    def along_any(self, maker, x):
        if not x.letters or not x.values.size or len(self.sizes) > 20:
            return x
        return maker(x, self.random.randrange(len(x.letters)))

    def new_letter(self, size, is_dynamic=False):
        letter = next(c for c in "mnopqrstuvwxyzabcdefgh" if c not in self.sizes)
        self.sizes[letter] = size
        self.dynamic += [letter] * is_dynamic
        return letter

    def resized(self, x, axis, size, is_dynamic=None):
        """The letters of x with a new one along the axis, by default as dynamic as the old."""
        is_dynamic = x.letters[axis] in self.dynamic if is_dynamic is None else is_dynamic
        return x.letters[:axis] + self.new_letter(size, is_dynamic) + x.letters[axis + 1 :]

    def result(self, text, letters, x, values):
        """Completes an op's text with its result's type."""
        name = self.define(f"{text} {self.type(letters, x.element)}")
        return self.measure(Tensor(name, letters, x.element, values))

    def size_operands(self, letters):
        return listed(self.size_names.get(letter, self.sizes[letter]) for letter in letters)

    def retyped(self, x):
        return self.convert(self.small(x), self.random.choice(list(BITS)))

    def arithmetic(self, x):
        x = self.retyped(x)
        y, t = self.convert(self.small(self.operand_for(x)), x.element), x.element
        op, meaning = self.random.choice(list((FLOAT_OPS if "f" in t else INTEGER_OPS).items()))
        zero, three = self.constant(0, t), self.constant(3, t)
        body = f"%none = arith.{'cmpf oeq' if 'f' in t else 'cmpi eq'}, %y, {zero} : {t}"
        body += f" %other = arith.select %none, {three}, %y : {t}"
        body += f" %result = arith.{op} %x, %other : {t}"
        other = spread(y, x.letters)
        values = meaning(x.values, np.where(other == 0, 3, other))
        return self.generic([x, y], self.empty(x.letters, t), body, values)

    def branch(self, x):
        x = self.convert(self.small(x), "i32")
        y = self.convert(self.small(self.operand_for(x)), "i32")
        body = """%less = arith.cmpi slt, %x, %y : i32
            %result = scf.if %less -> i32 { %abs = math.absi %y : i32 scf.yield %abs : i32 }
            else { scf.yield %x : i32 }"""
        other = spread(y, x.letters)
        values = np.where(x.values < other, np.abs(other), x.values)
        return self.generic([x, y], self.empty(x.letters, "i32"), body, values)

    def call(self, x):
        x = self.retyped(x)
        t, name = self.type_of(x), f"@twice{len(self.callees)}"
        add = "arith.addf" if "f" in x.element else "arith.addi"
        self.callees.append(
            f"func.func private {name}(%x: {t}) -> {t} {{\n  %y = {add} %x, %x : {t}\n"
            f"  return %y : {t}\n}}\n"
        )
        return self.result(f"func.call {name}({x.name}) : ({t}) ->", x.letters, x, 2 * x.values)

    def pad(self, x, axis):
        widths = [(0, 0)] * len(x.letters)
        widths[axis] = (self.random.randint(0, 3), self.random.randint(1, 3))
        number = self.random.choice([0, -2])
        values = np.pad(x.values, widths, constant_values=number)
        indices = ", ".join(f"%at{d}: index" for d in range(len(x.letters)))
        low, high = map(listed, zip(*widths, strict=True))
        text = f"tensor.pad {x.name} low{low} high{high} {{ ^bb0({indices}):"
        text += f" tensor.yield {self.constant(number, x.element)} : {x.element} }}"
        letters = self.resized(x, axis, values.shape[axis])
        return self.result(f"{text} : {self.type_of(x)} to", letters, x, values)

    def section(self, x, axis):
        """The letters, MLIR's operands and NumPy's index of a part of x."""
        first, step = self.random.randrange(x.values.shape[axis]) // 2, self.random.randint(1, 3)
        index = (slice(None),) * axis + (slice(first, None, step),)
        letters = self.resized(x, axis, x.values[index].shape[axis], False)
        offsets = listed(first if d == axis else 0 for d in range(len(letters)))
        steps = listed(step if d == axis else 1 for d in range(len(letters)))
        return letters, f"{offsets} {self.size_operands(letters)} {steps}", index

    def slice(self, x, axis):
        letters, operands, index = self.section(x, axis)
        text = f"tensor.extract_slice {x.name}{operands} : {self.type_of(x)} to"
        return self.result(text, letters, x, x.values[index])

    def update(self, x, axis):
        letters, operands, index = self.section(x, axis)
        part, values = self.argument(letters, x.element), x.values.copy()
        values[index] = part.values
        text = f"tensor.insert_slice {part.name} into {x.name}{operands}"
        return self.result(f"{text} : {self.type_of(part)} into", x.letters, x, values)

    def concatenate(self, x, axis):
        parts = [x, self.argument(self.resized(x, axis, self.random.choice([1, 5])), x.element)]
        parts = self.random.sample(parts, 2)
        values = np.concatenate([part.values for part in parts], axis)
        names, types = ", ".join(p.name for p in parts), ", ".join(map(self.type_of, parts))
        letters = self.resized(x, axis, values.shape[axis])
        return self.result(f"tensor.concat dim({axis}) {names} : ({types}) ->", letters, x, values)

    def merge(self, x, axis):
        """Makes one dimension of two."""
        pair = x.letters[axis : axis + 2]
        if len(pair) < 2:
            return x
        size, is_dynamic = int(np.prod(self.shape(pair))), bool(set(pair) & set(self.dynamic))
        letters = x.letters.replace(pair, self.new_letter(size, is_dynamic))
        groups = [[d, d + 1] if d == axis else [d + (d > axis)] for d in range(len(letters))]
        text = f"tensor.collapse_shape {x.name} {groups} : {self.type_of(x)} into"
        return self.result(text, letters, x, x.values.reshape(self.shape(letters)))

    def split(self, x, axis):
        """Makes two dimensions of one."""
        letter, size = x.letters[axis], x.values.shape[axis]
        if letter in self.dynamic or len(x.letters) > 3:
            return x
        factor = self.random.choice([n for n in range(1, size + 1) if size % n == 0])
        pair = self.new_letter(size // factor) + self.new_letter(factor)
        letters = x.letters.replace(letter, pair)
        groups = [[d, d + 1] if d == axis else [d + (d > axis)] for d in range(len(x.letters))]
        text = f"tensor.expand_shape {x.name} {groups} output_shape {self.size_operands(letters)}"
        values = x.values.reshape(self.shape(letters))
        return self.result(f"{text} : {self.type_of(x)} into", letters, x, values)

    def gather(self, x, axis):
        others = x.letters.replace(x.letters[axis], "")
        new = self.new_letter(self.random.choice([1, 3, 9]), self.random.random() < 0.3)
        letters = x.letters.replace(x.letters[axis], new)
        if not self.fits(letters):
            return x
        varying = new + self.some_letters(self.random.randint(0, 2), others)
        places = self.argument(varying, self.random.choice(["i32", "i64"]))
        t, size = places.element, x.values.shape[axis]
        body = f"%scaled = arith.muli %x, {self.constant(-37, t)} : {t}"
        body += f" %whole = math.absi %scaled : {t}"
        body += f" %inside = arith.remui %whole, {self.constant(size, t)} : {t}"
        body += f" %at{axis} = arith.index_cast %inside : {t} to index"
        body += "".join(
            f" %at{d} = linalg.index {d} : index" for d in range(len(letters)) if d != axis
        )
        indices = listed(f"%at{d}" for d in range(len(letters)))
        body += f" %result = tensor.extract {x.name}{indices} : {self.type_of(x)}"
        values = np.take_along_axis(x.values, np.abs(spread(places, letters) * 37) % size, axis)
        return self.generic([places], self.empty(letters, x.element), body, values)

    def window(self, x, axis):
        """A convolution or a pooling. A convolution also mixes channels if there are any."""
        size, letter = x.values.shape[axis], x.letters[axis]
        stride, dilation = self.random.randint(1, 3), self.random.randint(1, 2)
        taps = min(self.random.randint(1, 4), (size - 1) // dilation + 1)
        letters = self.resized(x, axis, (size - (taps - 1) * dilation - 1) // stride + 1, False)
        tap, place = self.new_letter(taps), letters[axis]
        subscripts = [
            f"{place} * {stride} + {tap} * {dilation}" if c == letter else c for c in x.letters
        ]
        x = self.convert(self.small(x), self.random.choice(["bf16", "f32"]))
        reach = np.arange(self.sizes[place])[:, None] * stride + np.arange(taps) * dilation
        windows, spanned = np.take(x.values, reach, axis), letters.replace(place, place + tap)
        widen = "%u = arith.extf %x : bf16 to f32 %w = arith.extf %y : bf16 to f32"
        widen, u, w = (widen, "%u", "%w") if x.element == "bf16" else ("", "%x", "%y")
        if self.random.random() < 0.4:
            out = self.fill(letters, "f32", -99)
            body = f"{widen} %result = arith.maximumf %z, {u} : f32"
            shape = self.empty(tap, x.element)
            return self.generic([x, shape], out, body, windows.max(axis + 1), subscripts)
        channel = self.some_letters(1, letters.replace(place, ""))
        filters = self.new_letter(self.random.choice([1, 8, 20])) if channel else ""
        kept = letters.replace(channel, filters)
        if not self.fits(kept) or not self.fits(channel + filters):
            return x
        weights, out = self.argument(tap + channel + filters, x.element), self.initial(kept)
        values = np.einsum(f"{spanned},{weights.letters}->{out.letters}", windows, weights.values)
        body = f"{widen} %term = arith.mulf {u}, {w} : f32 %result = arith.addf %z, %term : f32"
        return self.generic([x, weights], out, body, out.values + values, subscripts)

    def along_last_loop(self, x, axis):
        """The letters that a reduction keeps, and the body's line for the position."""
        kept = x.letters.replace(x.letters[axis], "")
        position = f"%at = linalg.index {len(kept)} : index"
        return kept, f"{position} %here = arith.index_cast %at : index to i32"

    def argmax(self, x, axis):
        """The first or last place of the largest or smallest element."""
        x = self.retyped(x)
        t, sign, is_last = x.element, self.random.choice([1, -1]), self.random.random() < 0.3
        kept, body = self.along_last_loop(x, axis)
        predicate = ("g" if sign > 0 else "l") + ("e" if is_last else "t")
        body += f" %better = arith.{'cmpf o' if 'f' in t else 'cmpi s'}{predicate}, %x, %z : {t}"
        body += f" %result = arith.select %better, %x, %z : {t}"
        body += " %result2 = arith.select %better, %here, %z2 : i32"
        start = self.random.choice([-99 * sign, 2 * sign])
        outs = [self.fill(kept, t, start), self.fill(kept, "i32", -1)]
        widths = [(int(d == axis), 0) for d in range(len(x.letters))]
        keys = sign * np.pad(x.values, widths, constant_values=start)
        last = keys.shape[axis] - 1 - np.flip(keys, axis).argmax(axis)
        places = (last if is_last else keys.argmax(axis)) - 1
        return self.some_of(self.generics([x], outs, body, [sign * keys.max(axis), places]))

    def recur(self, x, axis):
        """A reduction whose steps must stay in order."""
        if x.values.shape[axis] > 200:
            return x
        x = self.convert(self.small(x), "i32")
        kept, body = self.along_last_loop(x, axis)
        body += f" %scaled = arith.muli %z, {self.constant(3, 'i32')} : i32"
        body += " %term = arith.addi %x, %here : i32 %sum = arith.addi %scaled, %term : i32"
        body += f" %result = arith.remsi %sum, {self.constant(101, 'i32')} : i32"
        out = self.convert(self.initial(kept), "i32")
        kept_values = spread(out, kept)
        for place, step in enumerate(np.moveaxis(x.values, axis, 0)):
            kept_values = np.fmod(kept_values * 3 + step + place, 101)
        values = spread(Tensor("", kept, "i32", np.asarray(kept_values)), out.letters)
        return self.generic([x], out, body, values)

    def two_sums(self, x):
        t = self.random.choice(["f32", "f64", "i32", "i64"])
        x = self.convert(self.small(x), t)
        kept = self.some_letters(self.random.randint(0, max(len(x.letters) - 1, 0)), x.letters)
        gone = "".join(letter for letter in x.letters if letter not in kept)
        terms, axes = spread(x, gone + kept), tuple(range(len(gone)))
        add, largest = ("addf", "maximumf") if "f" in t else ("addi", "maxsi")
        body = f"%result = arith.{add} %x, %z : {t} %result2 = arith.{largest} %z2, %x : {t}"
        outs = [self.fill(kept, t, 1), self.fill(kept, t, -99)]
        values = [terms.sum(axes) + 1, terms.max(axes, initial=-99)]
        return self.some_of(self.generics([x], outs, body, values))

    def some_of(self, results):
        first, second = self.random.sample(results, 2)
        self.tensors.append(first)
        return second
