"""A seeded generator of tile programs, each with its meaning in NumPy.

Every value is a whole number that its type holds exactly, and sums stay exact too, so the results
must be equal whatever the order of evaluation. Program `t` of the grid reads any input, and reads
and writes only slice `t` of each output.
"""

import contextlib
import random
from dataclasses import dataclass

import numpy as np

# The largest magnitude that the generator lets each type reach.
LIMITS = {"bf16": 256, "f16": 2048, "f32": 2**24, "f64": 2**24}
LIMITS |= {"i8": 127, "i16": 32767, "i32": 2**24, "i64": 2**24}
SMALL = 8  # Of inputs, and of values that a loop carries or that are stored.
MODULUS = SMALL + 1
GRID = 3
INPUT_ROWS = 200

TENSOR_CORE_EXTENTS = [[128, 64], [128, 64, 32], [128, 16], [128, 48, 64], [128, 32], [128, 32, 16]]
SCHEDULES = ["", "", "", "", "warp-specialize=0", "copy=sync", "scheduler=grid", "stages=2"]
OTHER_EXTENTS = [1, 2, 3, 5, 8, 16, 24, 32, 33, 40, 64]


def is_float(element):
    return element[0] != "i"


def width(element):
    return int(element.lstrip("bfi"))


def literal(number, element):
    return f"{number}.0" if is_float(element) else str(number)


def tile_type(shape, element, container="tensor"):
    return f"{container}<{''.join(f'{extent}x' for extent in shape)}{element}>"


def numpy_type(element):
    return np.float64 if is_float(element) else np.dtype(f"i{width(element) // 8}")


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple | None  # None for a scalar.
    element: str
    bound: int = SMALL

    @property
    def type(self):
        return self.element if self.shape is None else tile_type(self.shape, self.element)


@dataclass(frozen=True)
class Buffer:
    name: str
    shape: tuple
    element: str
    type: str


def window(array, origin, shape):
    """The indices of a tile's elements in the trailing dimensions, and which are in bounds."""
    lead = len(origin) - len(shape)
    offsets = [0] * lead + list(np.indices(shape))
    return clipped(array, [start + offset for start, offset in zip(origin, offsets, strict=True)])


def clipped(array, indices):
    indices = np.broadcast_arrays(*indices)
    inside = np.ones(indices[0].shape, bool)
    for index, size in zip(indices, array.shape, strict=True):
        inside &= (index >= 0) & (index < size)
    return tuple(np.where(inside, index, 0) for index in indices), inside


def read(array, place, padding=0):
    indices, inside = place
    return np.where(inside, array[indices], padding)


def write(array, place, values):
    indices, inside = place
    array[tuple(index[inside] for index in indices)] = np.asarray(values)[inside]


def run_steps(steps, state):
    for step in steps:
        step(state)


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.seed = seed
        self.schedule = self.random.choice(SCHEDULES)
        if seed % 2:
            self.extents = self.random.choice(TENSOR_CORE_EXTENTS)
            self.elements = [self.random.choice(["bf16", "f16"]), "f32"]
        else:
            self.extents = self.random.sample(OTHER_EXTENTS, 3)
            self.elements = self.random.sample(sorted(LIMITS), 3)
        self.inputs, self.outputs = {}, []
        self.lines, self.steps, self.depth, self.count = [], [], 0, 0
        self.tiles, self.counters = [], [Value("%t", None, "index")]
        for _ in range(self.random.randint(1, 2 if seed % 2 else 3)):
            self.statement()
        self.store()

    # Text and meaning, side by side.

    def fresh(self, shape, element, bound=SMALL):
        self.count += 1
        return Value(f"%v{self.count}", shape, element, bound)

    def line(self, text):
        self.lines.append("  " * (self.depth + 2) + text)

    def define(self, shape, element, bound, text, meaning, *operands):
        """`meaning` gets the operands' values. In `text`, {} is the result's type."""
        value = self.fresh(shape, element, bound)
        self.line(f"{value.name} = {text.replace('{}', value.type)}")

        def step(state):
            state[value.name] = meaning(*(state[operand.name] for operand in operands))

        self.steps.append(step)
        return value

    @contextlib.contextmanager
    def region(self, header, footer="}"):
        """Collects the steps of a nested block."""
        self.line(header)
        outer = self.steps, self.tiles, self.counters
        self.steps, self.tiles, self.counters = [], list(self.tiles), list(self.counters)
        self.depth += 1
        yield self.steps
        self.depth -= 1
        self.steps, self.tiles, self.counters = outer
        if footer:
            self.line(footer)

    # Scalars.

    def number(self, number):
        return self.define(None, "index", 0, f"arith.constant {number} : index", lambda: number)

    def scalar_op(self, op, meaning, x, y, element="index"):
        return self.define(None, element, 0, f"{op} {x.name}, {y.name} : index", meaning, x, y)

    def offset(self):
        if self.random.random() < 0.25:
            return self.number(self.random.choice([0, 0, 8, -3, 150]))
        step = self.number(self.random.choice([*self.extents, 8, 16, 5]))
        return self.scalar_op("arith.muli", np.multiply, self.random.choice(self.counters), step)

    def as_index(self, x):
        text = f"arith.index_cast {x.name} : {x.type} to index"
        return self.define(None, "index", 0, text, int, x)

    def scalar_from_memory(self):
        buffer, row, column = self.input("i32", 2), self.counters[0], self.number(5)
        text = f"memref.load {buffer.name}[{row.name}, {column.name}] : {buffer.type}"
        operands = buffer, row, column
        return self.as_index(self.define(None, "i32", 0, text, lambda a, i, j: a[i, j], *operands))

    def scalar_from_tile(self):
        shape = self.tiles[-1].shape if self.tiles else ()
        x = self.bounded(self.tile(shape, "i32", 0))
        place = [self.number(self.random.randrange(extent)) for extent in shape]
        text = f"tensor.extract {x.name}[{', '.join(index.name for index in place)}] : {x.type}"
        return self.as_index(self.define(None, "i32", 0, text, lambda a, *at: a[at], x, *place))

    def few(self):
        """From 0 to 3, and not always known when compiling."""
        if self.random.random() < 0.4:
            return self.number(self.random.randint(1, 3))
        counter = self.random.choice(self.counters)
        if self.random.random() < 0.25:
            counter = self.random.choice([self.scalar_from_memory, self.scalar_from_tile])()
        shift = self.number(self.random.randint(SMALL, SMALL + 3))
        shifted = self.scalar_op("arith.addi", np.add, counter, shift)
        return self.scalar_op("arith.remui", np.mod, shifted, self.number(4))

    # Tiles.

    def any_shape(self):
        rank = self.random.choices([0, 1, 2, 3], [1, 3, 20, 0 if self.seed % 2 else 2])[0]
        shape = tuple(self.random.choice(self.extents) for _ in range(rank))
        if rank == 2 and self.seed % 2 and self.random.random() < 0.7:
            return (128, self.random.choice(self.extents[1:]))
        return shape if np.prod(shape) <= 128 * 64 else self.any_shape()

    def any_element(self):
        return self.random.choice(self.elements)

    def constant(self, shape, element, number):
        text = f"arith.constant dense<{literal(number, element)}> : {{}}"
        return self.define(shape, element, abs(number), text, lambda: np.full(shape, number))

    def cast(self, op, x, element):
        return self.define(
            x.shape, element, x.bound, f"arith.{op} {x.name} : {x.type} to {{}}", np.copy, x
        )

    def convert(self, x, element):
        if x.element == element:
            return x
        x = self.bounded(x, LIMITS[element])
        if is_float(x.element) != is_float(element):
            return self.cast("sitofp" if is_float(element) else "fptosi", x, element)
        if width(x.element) == width(element):
            return self.cast("truncf", self.cast("extf", x, "f32"), element)
        widens = width(x.element) < width(element)
        ops = ["truncf", "extf"] if is_float(element) else ["trunci", "extsi"]
        return self.cast(ops[widens], x, element)

    def bounded(self, x, limit=SMALL):
        """`x` if it is small enough, and otherwise its remainder."""
        if x.bound <= limit:
            return x
        whole = self.convert(x, "i32") if is_float(x.element) else x
        modulus = self.constant(x.shape, whole.element, MODULUS)
        text = f"arith.remsi {whole.name}, {modulus.name} : {{}}"
        rest = self.define(x.shape, whole.element, SMALL, text, np.fmod, whole, modulus)
        return self.convert(rest, x.element)

    def input(self, element, rank):
        if (element, rank) not in self.inputs:
            shape = (70, INPUT_ROWS, self.random.choice([208, 208, 208, 205]))[3 - rank :]
            sizes = self.random.choice([shape, "?" * rank])
            name = f"%in{len(self.inputs)}"
            type_ = tile_type(sizes, element, "memref")
            self.inputs[element, rank] = Buffer(name, shape, element, type_)
        return self.inputs[element, rank]

    def load_from(self, buffer, origin, shape):
        names = ", ".join(index.name for index in origin)
        padding = self.random.choice([0] * 7 + [3])
        pad = f" pad({literal(padding, buffer.element)} : {buffer.element})" if padding else ""
        text = f"tile.load {buffer.name}[{names}]{pad} : {buffer.type} -> {{}}"

        def meaning(array, *starts):
            return read(array, window(array, starts, shape), padding)

        return self.define(shape, buffer.element, SMALL, text, meaning, buffer, *origin)

    def load(self, shape, element):
        buffer = self.input(element, max(len(shape), 2))
        return self.load_from(buffer, [self.offset() for _ in buffer.shape], shape)

    def gather(self, shape, element, _):
        buffer, column = self.input(element, 2), self.offset()
        numbers = self.load(shape[:1], "i32")
        stride = self.constant(shape[:1], "i32", 27)
        text = f"arith.muli {numbers.name}, {stride.name} : {{}}"
        rows = self.define(shape[:1], "i32", 27 * SMALL, text, np.multiply, numbers, stride)
        text = f"tile.gather {buffer.name}[{rows.name}, {column.name}]"
        text += f" : {buffer.type}, {rows.type}, index -> {{}}"

        def meaning(array, chosen, start):
            return read(array, clipped(array, [chosen[:, None], start + np.arange(shape[1])]))

        return self.define(shape, element, SMALL, text, meaning, buffer, rows, column)

    def iota(self, shape, element, _):
        axis = self.random.randrange(len(shape))
        text = f"tile.iota axis {axis} : {{}}"
        count = self.define(shape, "i32", shape[axis], text, lambda: np.indices(shape)[axis])
        return self.convert(count, element)

    def combine(self, x, y):
        float_op, integer_op, meaning, bound = self.random.choice(
            [
                ("addf", "addi", np.add, int.__add__),
                ("subf", "subi", np.subtract, int.__add__),
                ("mulf", "muli", np.multiply, int.__mul__),
                ("maximumf", "maxsi", np.maximum, max),
                ("minnumf", "minsi", np.minimum, max),
            ]
        )
        if bound(x.bound, y.bound) > LIMITS[x.element]:
            x, y = self.bounded(x), self.bounded(y)
        text = f"arith.{float_op if is_float(x.element) else integer_op} {x.name}, {y.name} : {{}}"
        return self.define(x.shape, x.element, bound(x.bound, y.bound), text, meaning, x, y)

    def binary(self, shape, element, budget):
        return self.combine(self.tile(shape, element, budget), self.tile(shape, element, budget))

    def select(self, shape, element, budget):
        x, y = self.tile(shape, element, budget), self.tile(shape, element, 0)
        key = self.tile(shape, self.any_element(), 0)
        zero = self.constant(shape, key.element, 0)
        compare = "cmpf olt" if is_float(key.element) else "cmpi slt"
        text = f"arith.{compare}, {key.name}, {zero.name} : {key.type}"
        mask = self.define(shape, "i1", 1, text, np.less, key, zero)
        text = f"arith.select {mask.name}, {x.name}, {y.name} : {mask.type}, {{}}"
        return self.define(shape, element, max(x.bound, y.bound), text, np.where, mask, x, y)

    def converted(self, shape, element, budget):
        return self.convert(self.tile(shape, self.any_element(), budget), element)

    def transpose(self, shape, element, budget):
        order = self.random.sample(range(len(shape)), len(shape)) if len(shape) > 2 else [1, 0]
        x = self.tile(tuple(shape[d] for d in np.argsort(order)), element, budget)
        text = f"tile.transpose {x.name} permutation {order} : {x.type} -> {{}}"
        return self.define(shape, element, x.bound, text, lambda a: a.transpose(order), x)

    def broadcast(self, shape, element, budget):
        axis = self.random.randrange(len(shape))
        kept = [d for d in range(len(shape)) if d != axis]
        x = self.tile(tuple(shape[d] for d in kept), element, budget)
        text = f"tile.broadcast {x.name}{f' dims {kept}' if kept else ''} : {x.type} -> {{}}"

        def meaning(array):
            return np.broadcast_to(np.expand_dims(array, axis), shape)

        return self.define(shape, element, x.bound, text, meaning, x)

    def reduce(self, shape, element, budget):
        axis, extent = self.random.randint(0, len(shape)), self.random.choice(self.extents)
        kind, meaning = self.random.choice([("add", np.sum), ("max", np.max), ("min", np.min)])
        growth = extent if kind == "add" else 1
        wide = element if SMALL * growth <= LIMITS[element] else "f32"
        x = self.tile((*shape[:axis], extent, *shape[axis:]), wide, budget)
        x = self.bounded(x, LIMITS[wide] // growth)
        text = f"tile.reduce {kind} {x.name} axis {axis} : {x.type} -> {{}}"
        total = self.define(shape, wide, x.bound * growth, text, lambda a: meaning(a, axis), x)
        return self.convert(total, element)

    def slice(self, shape, element, budget):
        whole = tuple(self.random.choice([e for e in self.extents if e >= n]) for n in shape)
        starts = [self.random.choice([0, e - n]) for e, n in zip(whole, shape, strict=True)]
        x = self.tile(whole, element, budget)
        part = tuple(slice(start, start + n) for start, n in zip(starts, shape, strict=True))
        text = f"tile.slice {x.name} {starts} : {x.type} -> {{}}"
        return self.define(shape, element, x.bound, text, lambda a: a[part], x)

    def accumulate(self, c, budget):
        """c + a x b, which grows by at most `largest_product`."""
        narrow = [e for e in self.elements if is_float(e) == is_float(c.element)]
        element = min(narrow, key=width, default=c.element)
        element = element if width(element) <= width(c.element) else c.element
        k = self.random.choice(self.extents[1:])
        a = self.bounded(self.tile((c.shape[0], k), element, budget))
        b = self.bounded(self.tile((k, c.shape[1]), element, self.random.randint(0, budget)))
        text = f"tile.mma {a.name}, {b.name}, {c.name} : {a.type}, {b.type} -> {{}}"
        bound = c.bound + self.largest_product
        return self.define(c.shape, c.element, bound, text, lambda x, y, z: z + x @ y, a, b, c)

    @property
    def largest_product(self):
        return max(self.extents) * SMALL * SMALL

    def accumulator(self, shape, element, budget):
        wide = "f32" if is_float(element) else "i32"
        if self.random.random() < 0.6:
            return self.constant(shape, wide, 0)
        return self.bounded(self.tile(shape, wide, budget), 2**20)

    def product(self, shape, element, budget):
        total = self.accumulate(self.accumulator(shape, element, budget), budget)
        return self.convert(total, element)

    def accumulation(self, start, budget, nesting):
        """Products onto `start`, in loops and branches that may also rescale or use it."""
        if nesting == 0:
            return self.accumulate(start, self.random.randint(0, budget))

        def body(carried):
            (total,) = carried
            self.tiles += carried if self.random.random() < 0.2 else []
            if self.random.random() < 0.2:
                total = self.bounded(total)
            for _ in range(self.random.choice([1, 1, 1, 2])):
                total = self.accumulation(total, budget, self.random.randrange(nesting))
            if self.random.random() < 0.1:
                self.tiles.append(total)
                self.store()
            return [total]

        control = self.random.choice([self.for_loop] * 4 + [self.while_loop, self.branch])
        return control([start], body, start.bound + 6**nesting * self.largest_product)[0]

    def product_loop(self, shape, element, budget):
        start = self.accumulator(shape, element, 0)
        return self.convert(
            self.accumulation(start, budget, self.random.choice([1, 1, 2])), element
        )

    def tile(self, shape, element, budget):
        """A value of that type, from at most `budget` levels of ops."""
        known = [x for x in self.tiles if x.shape == shape]
        if known and self.random.random() < (0.3 if budget else 0.5):
            return self.convert(self.random.choice(known), element)
        if budget == 0:
            return self.load(shape, element)
        makers = [self.binary, self.binary, self.select, self.converted]
        makers += [self.reduce] * 4 if len(shape) < 2 else [self.transpose]
        makers += [self.broadcast, self.broadcast, self.iota, self.slice] if shape else []
        if len(shape) == 2:
            makers += [self.gather, self.product, self.product_loop]
            makers += [self.product, self.product_loop] * 2 if self.seed % 2 else []
        value = self.random.choice(makers)(shape, element, budget - 1)
        self.tiles.append(value)
        return value

    # Statements.

    def output(self, shape, element):
        for buffer, tile_shape in self.outputs:
            if (tile_shape, buffer.element) == (shape, element) and self.random.random() < 0.7:
                return buffer
        sizes = (GRID, *(max(1, n + self.random.choice([0, 0, 0, 8, -1])) for n in shape))
        name = f"%out{len(self.outputs)}"
        self.outputs.append(
            (Buffer(name, sizes, element, tile_type(sizes, element, "memref")), shape)
        )
        return self.outputs[-1][0]

    def store(self):
        if self.tiles and self.random.random() < 0.7:
            shape = self.tiles[-1].shape
            value = self.combine(self.tiles[-1], self.tile(shape, self.tiles[-1].element, 1))
        else:
            value = self.tile(self.any_shape(), self.any_element(), 2)
        buffer = self.output(value.shape, value.element)
        origin = [self.counters[0]]
        origin += [self.number(self.random.choice([0, 0, 0, 0, 8, -1])) for _ in value.shape]
        if self.random.random() < 0.4:
            value = self.combine(value, self.load_from(buffer, origin, value.shape))
        value = self.bounded(value)
        if len(value.shape) == 2 and self.random.random() < 0.1:
            self.scatter(value, buffer)
            return
        names = ", ".join(index.name for index in origin)
        self.line(f"tile.store {value.name}, {buffer.name}[{names}] : {value.type}, {buffer.type}")

        def step(state):
            array, starts = state[buffer.name], [state[index.name] for index in origin]
            write(array, window(array, starts, value.shape), state[value.name])

        self.steps.append(step)

    def scatter(self, value, buffer):
        """Stores the rows in reverse order."""
        count = self.iota(value.shape[:1], "i32", 0)
        last = self.constant(count.shape, "i32", value.shape[0] - 1)
        text = f"arith.subi {last.name}, {count.name} : {{}}"
        rows = self.define(count.shape, "i32", 0, text, np.subtract, last, count)
        self.line(
            f"tile.scatter {value.name}, {buffer.name}[%t, {rows.name}, {self.number(0).name}]"
            f" : {value.type}, {buffer.type}, index, {rows.type}, index"
        )

        def step(state):
            indices = [state["%t"], state[rows.name][:, None], np.arange(value.shape[1])]
            write(state[buffer.name], clipped(state[buffer.name], indices), state[value.name])

        self.steps.append(step)

    def updated(self, values):
        """The block of a loop or branch: new values in place of `values`."""
        self.tiles += values
        if self.depth < 3 and self.random.random() < 0.5:
            self.statement()
        return [self.bounded(self.combine(x, self.tile(x.shape, x.element, 1))) for x in values]

    def yield_(self, values):
        names, types = ", ".join(x.name for x in values), ", ".join(x.type for x in values)
        self.line(f"scf.yield {names} : {types}")

    def like(self, values, bound=None):
        return [self.fresh(x.shape, x.element, bound or x.bound) for x in values]

    def loop_step(self, count, counter, steps, chain):
        """`chain` has the initial, carried, yielded and final values."""
        initial, carried, yielded, results = ([x.name for x in values] for values in chain)

        def step(state):
            current = [state[name] for name in initial]
            for iteration in range(state[count.name]):
                state[counter.name] = iteration
                state.update(zip(carried, current, strict=True))
                run_steps(steps, state)
                current = [state[name] for name in yielded]
            state.update(zip(results, current, strict=True))

        self.steps.append(step)

    def for_loop(self, initial, body, bound=SMALL):
        zero, one, count = self.number(0), self.number(1), self.few()
        counter, carried = self.fresh(None, "index"), self.like(initial, bound)
        results = self.like(initial, bound)
        pairs = ", ".join(f"{x.name} = {y.name}" for x, y in zip(carried, initial, strict=True))
        header = f"{', '.join(x.name for x in results)} = scf.for {counter.name} = {zero.name}"
        header += f" to {count.name} step {one.name} iter_args({pairs})"
        with self.region(f"{header} -> ({', '.join(x.type for x in results)}) {{") as steps:
            self.counters += [counter] * 3
            yielded = body(carried)
            self.yield_(yielded)
        self.loop_step(count, counter, steps, [initial, carried, yielded, results])
        return results

    def while_loop(self, initial, body, bound=SMALL):
        zero, one, count = self.number(0), self.number(1), self.few()
        tested, carried, results = (self.like([zero, *initial], bound) for _ in range(3))
        types = ", ".join(x.type for x in results)
        pairs = zip(tested, [zero, *initial], strict=True)
        header = f"{', '.join(x.name for x in results)} = scf.while"
        header += f" ({', '.join(f'{x.name} = {y.name}' for x, y in pairs)})"
        with self.region(f"{header} : ({types}) -> ({types}) {{", None):
            more = self.scalar_op("arith.cmpi slt,", np.less, tested[0], count, "i1")
            self.line(f"scf.condition({more.name}) {', '.join(x.name for x in tested)} : {types}")
        arguments = ", ".join(f"{x.name}: {x.type}" for x in carried)
        with self.region(f"}} do {{ ^bb0({arguments}):") as steps:
            self.counters += carried[:1] * 3
            yielded = body(carried[1:])
            self.yield_([self.scalar_op("arith.addi", np.add, carried[0], one), *yielded])
        self.loop_step(count, carried[0], steps, [initial, carried[1:], yielded, results[1:]])
        return results[1:]

    def branch(self, initial, body, bound=SMALL):
        condition = self.scalar_op("arith.cmpi slt,", np.less, self.few(), self.number(2), "i1")
        results = self.like(initial, bound)
        header = f"{', '.join(x.name for x in results)} = scf.if {condition.name}"
        arms = []
        opening = f"{header} -> ({', '.join(x.type for x in results)}) {{"
        for start, end in [(opening, None), ("} else {", "}")]:
            with self.region(start, end) as steps:
                yielded = body(initial) if self.random.random() < 0.65 else initial
                self.yield_(yielded)
            arms.append((steps, yielded))

        def step(state):
            steps, yielded = arms[0 if state[condition.name] else 1]
            run_steps(steps, state)
            state.update({x.name: state[y.name] for x, y in zip(results, yielded, strict=True)})

        self.steps.append(step)
        return results

    def statement(self):
        if self.random.random() < 0.35:
            self.store()
            return
        count = self.random.randint(1, 2)
        initial = [
            self.bounded(self.tile(self.any_shape(), self.any_element(), self.random.randint(0, 1)))
            for _ in range(count)
        ]
        control = self.random.choice([self.for_loop, self.for_loop, self.while_loop, self.branch])
        for result in control(initial, self.updated):
            self.tiles.append(result)
            if self.random.random() < 0.7:
                self.store()

    # The whole program.

    @property
    def buffers(self):
        return [*self.inputs.values(), *(buffer for buffer, _ in self.outputs)]

    @property
    def text(self):
        parameters = ", ".join(f"{buffer.name}: {buffer.type}" for buffer in self.buffers)
        opening = [f"func.func @random({parameters}) {{", f"  scf.forall (%t) in ({GRID}) {{"]
        return "\n".join([*opening, *self.lines, "  }", "  return", "}", ""])

    def arguments(self):
        numbers = np.random.default_rng(self.seed)
        return [
            numbers.integers(-SMALL, SMALL + 1, buffer.shape).astype(numpy_type(buffer.element))
            for buffer in self.buffers
        ]

    def evaluate(self, arguments):
        pairs = zip(self.buffers, arguments, strict=True)
        state = {buffer.name: array.astype(np.int64) for buffer, array in pairs}
        for program in range(GRID):
            state["%t"] = program
            run_steps(self.steps, state)
        return [state[buffer.name] for buffer, _ in self.outputs]
