"""Seeded random Python functions, whose meaning Python and NumPy themselves decide."""

import random

MODULUS = 1009


class ScalarProgram:
    """Control flow over Python ints. Every assignment is reduced, so that nothing overflows."""

    NAMES = ("a", "b", "c")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.loops = 0

    def number(self, names, depth=2):
        choice = self.random.choice
        if depth == 0:
            return choice([*names, *names, str(self.random.randint(-9, 9))])
        x, y, z = (self.number(names, depth - 1) for _ in range(3))
        return choice(
            [
                f"({x} {choice('+-*&|^')} {y})",
                f"({x} {choice(['//', '%'])} ({y} or {choice([-3, 5])}))",
                f"({x} {choice(['//', '%'])} {choice([-7, -1, 1, 4, 6])})",
                f"({x} {choice(['<<', '>>'])} {y} % 4)",
                f"({x} {choice(['and', 'or'])} {y})",
                f"({x} if {self.condition(names, depth - 1)} else {y})",
                f"{choice(['min', 'max'])}({x}, {y}, {z})",
                f"{choice(['abs', '-', '~int'])}({x})",
                f"(({x} < {y}) + ({y} != {z}))",
                f"int({x} / 4)",
            ]
        )

    def condition(self, names, depth=1):
        choice = self.random.choice
        x, y, z = (self.number(names, depth) for _ in range(3))
        first, second = (choice(["<", "<=", ">", ">=", "!="]) for _ in range(2))
        return choice(
            [
                f"{x} {first} {y}",
                f"{x} {first} {y} {second} {z}",
                f"({x} % 2 {choice(['and', 'or'])} not {y} {first} {z})",
                f"{x} % 5 {choice(['in', 'not in'])} (1, {y})",
            ]
        )

    def block(self, names, depth, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3)):
            lines += self.statement(names, depth, in_loop)
        return ["    " + line for line in lines]

    def statement(self, names, depth, in_loop):
        choice = self.random.choice
        kind = choice(["assign", "swap", "exit"] + ["if", "for", "while"] * bool(depth))
        target, other = self.random.sample(self.NAMES, 2)
        if kind == "assign":
            return [f"{target} = {self.number(names)} % {MODULUS} - 500"]
        if kind == "swap":
            return [f"{target}, {other} = {other}, {choice([target, '3'])}"]
        if kind == "exit":
            exits = ["return c, a, 7"] + ["break", "continue"] * 2 * in_loop
            condition = f"{self.number(names, 1)} % 4 == 1"
            return [f"if {condition}:", f"    {target} += 1", f"    {choice(exits)}"]
        if kind == "if":
            lines = [f"if {self.condition(names)}:", *self.block(names, depth - 1, in_loop)]
        else:
            lines = self.loop(kind, names, depth)
        if self.random.random() < 0.4:
            lines += ["else:", *self.block(names, depth - 1, in_loop)]
        return lines

    def loop(self, kind, names, depth):
        self.loops += 1
        counter, (x, y) = f"i{self.loops}", (self.number(names, 1) for _ in range(2))
        body = self.block([*names, counter], depth - 1, True)
        if kind == "while":
            head = f"while {counter} < 4 and {self.condition(names)}:"
            return [f"{counter} = 0", head, f"    {counter} += 1", *body]
        items = [
            f"range({x} % 5)",
            f"range({x} % 7, {y} % 3, -2)",
            f"range({x} % 5, {y} % 5, {self.random.choice(names)} % 5 - 2 or 3)",
            f"reversed(range({x} % 4, {y} % 9, {self.random.choice([-2, 1, 3])}))",
            f"(2, {x} % 9)",
        ]
        return [f"for {counter} in {self.random.choice(items)}:", *body]

    def source(self, name):
        body = [line for _ in range(2) for line in self.block(self.NAMES, 2, False)]
        return "\n".join([f"def {name}(a, b, c):", *body, "    return a, b, c", ""])


class TileProgram:
    """Control flow that tiles decide and carry. `m` is the module, `tl` or `np`.

    The tiles hold small whole numbers, so that sums and products are exact in any order.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.shape = self.random.choice([(64, 64), (16, 16), (5, 12), (128, 8), (1, 200), (3, 3)])
        self.loops = 0

    def matrix(self, depth=2):
        choice, (rows, columns) = self.random.choice, self.shape
        if depth == 0:
            return choice(["x", "y"])
        x, y = self.matrix(depth - 1), self.matrix(depth - 1)
        half = "(({} % 3).astype(np.float16))".format
        square = [f"{x}.T", f"({half(x)} @ {half(y)}).astype(np.int32)"]
        return choice(
            [
                f"({x} {choice('+-^')} {y})",
                f"({x} * {self.scalar(depth - 1)} % 23)",
                f"({x} - {self.row(depth - 1)})",
                f"({x} // ({y}.max(1, keepdims=True) | 1))",
                f"m.where({self.row(depth - 1)} > {x}, {y}, {choice(['n', '1', 'row'])})",
                f"{x}.T.reshape({rows}, {columns})",
                f"({x} + {y}[{self.random.randrange(rows)}] * {y}[:, -1:] % 5)",
                f"({x} if {self.scalar(depth - 1)} % 2 else {y})",
                *square * (rows == columns),
            ]
        )

    def row(self, depth):
        if depth == 0:
            return "row"
        x, counted = self.matrix(depth - 1), f"m.arange({self.shape[1]}, dtype=np.int32)"
        narrowed = [f"{x}.sum(0)", f"m.argmax({x}, 0)", f"({x} > 3).any(0)"]
        return self.random.choice(
            [f"{x}.min(0)", f"({counted} + n)", *(f"{r}.astype(np.int32)" for r in narrowed)]
        )

    def scalar(self, depth):
        if depth == 0:
            return "n"
        x, row = self.matrix(depth - 1), self.row(depth - 1)
        choices = [f"{x}.max()", f"{row}.sum()", f"{x}[0, -1]", f"({x} == {row}).any()"]
        return f"int({self.random.choice(choices)})"

    def block(self, depth, in_loop):
        count = self.random.randint(1, 3)
        return ["    " + line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        choice = self.random.choice
        kind = choice(["matrix", "matrix", "other", "exit"] + ["if", "for", "while"] * bool(depth))
        condition = f"{self.scalar(2)} % 3"
        if kind == "matrix":
            return [f"{choice('xy')} = {self.matrix()} % 17 - 8"]
        if kind == "other":
            others = [f"row = {self.row(2)} % 11", f"n = {self.scalar(2)} % 7", "x, y = y, x"]
            return [choice(others)]
        if kind == "exit":
            exits = ["return y, x, row"] + ["break", "continue"] * 2 * in_loop
            return [f"if not {condition}:", f"    {choice(exits)}"]
        if kind == "if":
            then, otherwise = (self.block(depth - 1, in_loop) for _ in range(2))
            return [f"if {condition}:", *then, "else:", *otherwise]
        self.loops += 1
        counter, body = f"i{self.loops}", self.block(depth - 1, True)
        if kind == "for":
            return [f"for {counter} in range({condition} + 1):", *body]
        return [
            f"{counter} = 0",
            f"while {counter} < 3 and {condition}:",
            f"    {counter} += 1",
            *body,
        ]

    def source(self, name):
        body = self.block(2, False) + self.block(1, False)
        head = ["import numpy as np", f"def {name}(m, x, y, n):", "    row = y[0]"]
        return "\n".join([*head, *body, "    return x, y, row", ""])
