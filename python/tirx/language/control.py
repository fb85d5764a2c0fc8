"""Branches and loops that are decided at run time, as `scf` ops.

Each takes functions that translate its parts, from variables to variables. `break`, `continue` and
`return` only set flags, which are variables too.
"""

from collections.abc import Callable, Collection
from typing import Any

from tirx.language import conversion, dtypes, functions, integers, merging
from tirx.language.builder import Block, builder, listed, region
from tirx.language.merging import Undefined, Variables
from tirx.language.tile import Operand, Tile

SKIPS = "$skips"  # The rest of the iteration does not run.
STOPS = "$stops"  # Nor do further iterations.
RETURNS = "$returns"  # Nor does the rest of the function.
RESULT = "$result"
RUNNING = {SKIPS: False, STOPS: False, RETURNS: False}


def truth(value: Any) -> Tile | bool:
    if not isinstance(value, Tile):
        return bool(value)
    if any(extent > 1 for extent in value.shape):
        raise TypeError(
            f"a {value} has no single truth value; use tl.any or tl.all, or for each element "
            "&, |, ~ and tl.where"
        )
    return conversion.cast(value.reshape(()), dtypes.PYTHON_BOOL)


def negation(value: Any) -> Tile | bool:
    flag = truth(value)
    return flag ^ True if isinstance(flag, Tile) else not flag


def _contents(forms: Variables, variables: Variables) -> list[Tile]:
    return [t for name, form in forms.items() for t in merging.contents(form, variables.get(name))]


def _filled(forms: Variables, names: list[str]) -> Variables:
    remaining = iter(names)
    return {name: merging.filled(form, remaining) for name, form in forms.items()}


def _types(forms: Variables) -> list[str]:
    return [slot.type for slot in merging.slots(list(forms.values()))]


def _operands(tiles: list[Tile]) -> str:
    return f" {conversion.names(tiles)} : {conversion.types(tiles)}" if tiles else ""


def _branch_form(name: str, paths: list[Variables]) -> Any:
    line = builder().position.line
    # A path that leaves needs no value for what only the code that it skips would read.
    for path, other in (paths, paths[::-1]):
        if name not in path:
            if name == RESULT or path.get(SKIPS) is True:
                return merging.alone(other[name], f"only numbers leave the branch at line {line}")
            return Undefined(f"only one branch of line {line} assigns it; give it a value before")
    conflict = f"its type depends on the branch at line {line}: {{}} or {{}}"
    return merging.join(paths[0][name], paths[1][name], conflict)


def branch(
    condition: Any, then: Callable[[], Variables], otherwise: Callable[[], Variables]
) -> Variables:
    flag, b = truth(condition), builder()
    if not isinstance(flag, Tile):
        return then() if flag else otherwise()
    blocks, paths = [Block(), Block()], []
    for block, translate in zip(blocks, (then, otherwise), strict=True):
        with b.inside(block, "if"):
            paths.append(translate())
    forms = {name: _branch_form(name, paths) for name in paths[0] | paths[1]}
    yielded = []
    for block, path in zip(blocks, paths, strict=True):
        with b.inside(block, "if"):
            yielded.append(_contents(forms, path))
    # The host, and the analyses of indices, can follow a select but not a branch.
    if all(block.is_speculatable for block in blocks) and not any(t.shape for t in yielded[0]):
        for block in blocks:
            b.splice(block)
        pairs = zip(*yielded, strict=True)
        return _filled(forms, [conversion.select(flag, x, y)._name for x, y in pairs])
    for block, tiles in zip(blocks, yielded, strict=True):
        with b.inside(block, "if"):
            b.op(f"scf.yield{_operands(tiles)}")
    types = _types(forms)
    results = f" -> ({listed(types)})" if types else ""
    text = f"scf.if {flag._name}{results} {region(blocks[0])} else {region(blocks[1])}"
    return _filled(forms, b.op(text, len(types)))


def choose(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """A conditional expression."""
    value = branch(condition, lambda: {"": then()}, lambda: {"": otherwise()})[""]
    if isinstance(value, Undefined):
        raise TypeError(f"this expression has no value: {value.reason}")
    return value


def _settle(
    before: Variables, assigned: Collection[str], body: Callable[[Variables], Variables]
) -> tuple[Variables, list[str], Block]:
    """Translates a loop's body until the forms at its end are those at its start.

    A sum that starts as `0.0` and becomes a tile takes two rounds. Returns the forms, the names of
    the block's arguments, and the block.
    """
    b, line = builder(), builder().position.line
    conflict = f"the loop at line {line} changes its type from {{}} to {{}}"
    unset = Undefined(f"only the loop at line {line} assigns it; give it a value before the loop")
    forms = dict.fromkeys(assigned, unset) | {
        name: merging.opened(value) if name in assigned else value for name, value in before.items()
    }
    while True:
        names = [b.new_name() for _ in _types(forms)]
        with b.inside(Block(), "loop") as block:
            after = body(_filled(forms, names) | RUNNING) | {SKIPS: False}
            joined = {name: merging.join(forms[name], after[name], conflict) for name in forms}
            if RESULT in after:
                result = merging.alone(after[RESULT], f"only numbers leave the loop at line {line}")
                joined[RESULT] = merging.join(forms.get(RESULT, result), result, conflict)
            if _outline(joined) == _outline(forms):
                b.op(f"scf.yield{_operands(_contents(forms, after))}")
                break
        forms = joined
    return forms, names, block


def _outline(forms: Variables) -> list[object]:
    return [(n, isinstance(form, Undefined), merging.slots(form)) for n, form in forms.items()]


def _bindings(names: list[str], tiles: list[Tile]) -> str:
    return listed([f"{name} = {tile._name}" for name, tile in zip(names, tiles, strict=True)])


def while_loop(
    before: Variables,
    assigned: Collection[str],
    test: Callable[[Variables], Any],
    body: Callable[[Variables], Variables],
) -> Variables:
    b = builder()
    forms, names, block = _settle(before, assigned, body)
    types = _types(forms)
    tested = [b.new_name() for _ in types]
    with b.inside(Block(), "loop") as head:
        variables = _filled(forms, tested)
        flag = choose(variables[STOPS], lambda: False, lambda: truth(test(variables | RUNNING)))
        if flag is True:
            raise ValueError("this loop never ends")
        passed = f" {listed(tested)} : {listed(types)}" if types else ""
        b.op(f"scf.condition({conversion.as_tile(flag)._name}){passed}")
    start = f" ({_bindings(tested, _contents(forms, before))})" if types else ""
    arguments = listed([f"{name}: {type}" for name, type in zip(names, types, strict=True)])
    text = f"scf.while{start} : ({listed(types)}) -> ({listed(types)}) {region(head)}"
    return _filled(forms, b.op(f"{text} do {region(block, f'^body({arguments}):')}", len(types)))


def trip_count(start: Tile, stop: Tile, step: Tile) -> Tile:
    """Of a range with a step of either sign. A step of zero gives none."""
    length = functions.where(step > 0, stop - start, start - stop)
    count = functions.cdiv(functions.maximum(length, 0), functions.maximum(abs(step), 1))
    return functions.where(step == 0, 0, count)


def range_loop(
    before: Variables,
    assigned: Collection[str],
    bounds: tuple[Operand, Operand, Operand],
    body: Callable[[Variables, Tile], Variables],
) -> Variables:
    b = builder()
    start, stop, step = map(conversion.as_index, bounds)
    if (step._least or 0) < 1:
        return range_loop(
            before,
            assigned,
            (0, trip_count(start, stop, step), 1),
            lambda variables, trip: body(variables, start + trip * step),
        )
    index = integers.at_least(Tile(b.new_name(), dtypes.PYTHON_INT), start._least)
    forms, names, block = _settle(before, assigned, lambda variables: body(variables, index))
    if forms[STOPS] is not False:
        return _range_loop_with_exit(before, assigned, (start, stop, step), body)
    text = f"scf.for {index._name} = {start._name} to {stop._name} step {step._name}"
    if types := _types(forms):
        text += f" iter_args({_bindings(names, _contents(forms, before))}) -> ({listed(types)})"
    return _filled(forms, b.op(f"{text} {region(block)}", len(types)))


def _range_loop_with_exit(
    before: Variables,
    assigned: Collection[str],
    bounds: tuple[Tile, Tile, Tile],
    body: Callable[[Variables, Tile], Variables],
) -> Variables:
    start, stop, step = bounds
    counter = builder().new_name()

    def advance(variables: Variables) -> Variables:
        index = integers.at_least(variables[counter], start._least)
        return body(variables, index) | {counter: index + step}

    after = while_loop(
        before | {counter: start}, [*assigned, counter], lambda v: v[counter] < stop, advance
    )
    del after[counter]
    return after
