"""Translates statements. What constants decide happens now, and the rest when the kernel runs."""

import ast
import functools
from collections.abc import Callable, Sequence
from typing import Any

from tirx.language import (
    calls,
    control,
    conversion,
    dtypes,
    expressions,
    integers,
    programs,
    shapes,
)
from tirx.language.arrays import Array
from tirx.language.builder import Block, builder, listed, quoted, region
from tirx.language.control import RESULT, RETURNS, RUNNING, SKIPS, STOPS
from tirx.language.frames import Frame, assigned_names
from tirx.language.merging import Undefined, Variables
from tirx.language.tile import Tile

_KEYWORDS = {
    ast.ImportFrom: "import",
    ast.ClassDef: "class",
    ast.Delete: "del",
    ast.AsyncFunctionDef: "async",
}


def _after(frame: Frame, start: Variables, translate: Callable[[], None]) -> Variables:
    frame.variables = dict(start)
    translate()
    return frame.variables


def _unless(frame: Frame, flag: Any, known: Variables, translate: Callable[[], None]) -> None:
    """Translates code that an earlier exit skips if `flag` is set, which implies `known`."""
    start = frame.variables
    frame.variables = control.branch(
        flag, lambda: start | known, lambda: _after(frame, start | RUNNING, translate)
    )


def execute_all(frame: Frame, nodes: Sequence[ast.stmt]) -> None:
    b = builder()
    outer = b.node
    for done, node in enumerate(nodes, 1):
        b.node = node
        b.count_step()
        _execute(frame, node)
        if frame.variables[SKIPS] is not False:
            # Outside loops, only a return skips statements.
            known = dict.fromkeys([SKIPS] if frame.constructs else RUNNING, True)
            rest = functools.partial(execute_all, frame, nodes[done:])
            _unless(frame, frame.variables[SKIPS], known, rest)
            break
    b.node = outer


def _execute(frame: Frame, node: ast.stmt) -> None:
    match node:
        case ast.Pass() | ast.AnnAssign(value=None):
            pass
        case ast.Expr():
            if isinstance(scope := expressions.evaluate(frame, node.value), programs.Scope):
                raise TypeError(f"tl.{scope.kind} does nothing outside a with statement")
        case ast.Assign():
            _assign(frame, node.targets, node.value)
        case ast.AnnAssign(value=ast.expr() as value):
            _assign(frame, [node.target], value)
        case ast.AugAssign():
            _update(frame, node)
        case ast.If():
            start = frame.variables
            frame.variables = control.branch(
                expressions.test(frame, node.test),
                lambda: _after(frame, start, lambda: execute_all(frame, node.body)),
                lambda: _after(frame, start, lambda: execute_all(frame, node.orelse)),
            )
        case ast.For():
            _for(frame, node)
        case ast.While():
            _while(frame, node)
        case ast.With():
            _with(frame, node.items, node.body)
        case ast.Break() | ast.Continue() | ast.Return():
            _leave(frame, node)
        case ast.Assert():
            _assert(frame, node)
        case ast.Raise(exc=ast.expr() as exception):
            _raise(frame, exception)
        case ast.FunctionDef(decorator_list=[]):
            frame.variables[node.name] = calls.define(frame, node)
        case ast.FunctionDef():
            raise SyntaxError("a function inside a kernel cannot have decorators")
        case _:
            keyword = _KEYWORDS.get(type(node), type(node).__name__.lower())
            raise SyntaxError(f"a kernel cannot use '{keyword}'")


def _assign(frame: Frame, targets: Sequence[ast.expr], node: ast.expr) -> None:
    builder().target = targets[0].id if isinstance(targets[0], ast.Name) else ""
    value = expressions.evaluate(frame, node)
    builder().target = ""
    for target in targets:
        expressions.assign(frame, target, value)


def _update(frame: Frame, node: ast.AugAssign) -> None:
    def updated(old: Any) -> Any:
        value = expressions.evaluate(frame, node.value)
        return expressions.binary(node.op, old, value, (node.target, node.value))

    if isinstance(node.target, ast.Subscript):
        container = expressions.evaluate(frame, node.target.value)
        key = expressions.evaluate(frame, node.target.slice)
        expressions.set_item(container, key, updated(container[key]))
    else:
        expressions.assign(frame, node.target, updated(expressions.evaluate(frame, node.target)))


def _leave(frame: Frame, node: ast.Break | ast.Continue | ast.Return) -> None:
    is_return = isinstance(node, ast.Return)
    left = frame.constructs if is_return else frame.constructs[-1:]
    keyword = type(node).__name__.lower()
    if "with" in left:
        raise SyntaxError(f"'{keyword}' cannot leave a with statement")
    if "grid" in left and not isinstance(node, ast.Continue):
        raise SyntaxError(f"'{keyword}' cannot leave a grid; 'continue' ends this program")
    if isinstance(node, ast.Return):
        frame.variables[RESULT] = node.value and expressions.evaluate(frame, node.value)
        builder().last_return = node
    stops = not isinstance(node, ast.Continue)
    frame.variables |= {SKIPS: True, STOPS: stops, RETURNS: is_return}


def _iteration(
    frame: Frame, node: ast.For | ast.While, start: Variables, item: Any, construct: str = "loop"
) -> Variables:
    frame.variables = dict(start)
    if isinstance(node, ast.For):
        expressions.assign(frame, node.target, item)
    frame.constructs.append(construct)
    execute_all(frame, node.body)
    frame.constructs.pop()
    return frame.variables | {SKIPS: False}


def _finish_loop(frame: Frame, node: ast.For | ast.While, after: Variables) -> None:
    frame.variables = after | {SKIPS: after[RETURNS], STOPS: after[RETURNS]}
    if node.orelse:
        _unless(frame, after[STOPS], {}, lambda: execute_all(frame, node.orelse))


def _for(frame: Frame, node: ast.For) -> None:
    items = expressions.evaluate(frame, node.iter)
    if isinstance(items, programs.Grid):
        after = _grid(frame, node, items)
    elif isinstance(items, range | calls.Range):
        after = control.range_loop(
            frame.variables,
            assigned_names([node.target, *node.body]),
            (items.start, items.stop, items.step),
            lambda start, index: _iteration(frame, node, start, index),
        )
    else:
        after = frame.variables
        for item in expressions.unrolled(items):
            after = _unrolled_iteration(frame, node, after, item)
    _finish_loop(frame, node, after)


def _unrolled_iteration(frame: Frame, node: ast.For, start: Variables, item: Any) -> Variables:
    return control.branch(
        start[STOPS],
        lambda: start | {STOPS: True},
        lambda: _iteration(frame, node, start | RUNNING, item),
    )


def _while(frame: Frame, node: ast.While) -> None:
    def test(variables: Variables) -> Any:
        frame.variables = variables
        return expressions.test(frame, node.test)

    after = control.while_loop(
        frame.variables,
        assigned_names(node.body),
        test,
        lambda start: _iteration(frame, node, start, None),
    )
    if isinstance(node.test, ast.Constant) and node.test.value and not _breaks(node.body):
        after[RETURNS] = after[STOPS] = True
    _finish_loop(frame, node, after)


def _breaks(nodes: Sequence[ast.AST]) -> bool:
    """Whether these statements hold a `break` of the loop around them."""
    return any(
        isinstance(node, ast.Break)
        or _breaks(node.orelse if isinstance(node, ast.For | ast.While) else _children(node))
        for node in nodes
    )


def _children(node: ast.AST) -> list[ast.stmt]:
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt)]


def _grid(frame: Frame, node: ast.For, grid: programs.Grid) -> Variables:
    b = builder()
    programs.require_host("grid")
    reason = (
        f"the programs of the grid at line {node.lineno} assign it, and they run in parallel; "
        "use another name, or pass the value through an array"
    )
    assigned = assigned_names([node.target, *node.body])
    outside = frame.variables | dict.fromkeys(assigned, Undefined(reason))
    indices = [integers.at_least(Tile(b.new_name(), dtypes.PYTHON_INT), 0) for _ in grid.sizes]

    def bounds(values: Sequence[Any]) -> str:
        return listed(
            [conversion.as_index(v)._name if isinstance(v, Tile) else int(v) for v in values]
        )

    header = f"scf.forall ({conversion.names(indices)}) = ({bounds([0] * len(indices))})"
    header += f" to ({bounds(grid.sizes)}) step ({bounds(grid.steps)})"
    b.grid = list(zip(indices, grid.sizes, grid.steps, strict=True))
    # Buffers and threads may stand only in a launch.
    with b.inside(Block(), "grid") as launch:
        with b.inside(Block(), "grid") as block:
            _iteration(frame, node, outside, tuple(indices) if indices[1:] else indices[0], "grid")
        b.op(f"{header} {region(block)}")
    b.grid = []
    b.op(f"tile.launch {quoted(b.new_kernel_name())} {region(launch)}")
    return outside


def _with(frame: Frame, items: Sequence[ast.withitem], body: Sequence[ast.stmt]) -> None:
    if not items:
        execute_all(frame, body)
        return
    b, scope = builder(), expressions.evaluate(frame, items[0].context_expr)
    if not isinstance(scope, programs.Scope) or items[0].optional_vars:
        raise SyntaxError("'with' takes tl.launch, tl.role or tl.per_thread, and no 'as'")
    before = frame.variables
    frame.constructs.append("with")
    with b.inside(Block(), scope.kind) as block:
        inside = _after(frame, before, lambda: _with(frame, items[1:], body))
    frame.constructs.pop()
    b.op(f"{scope.header} {region(block)}")
    gone = Undefined(
        f"no value leaves the tl.{scope.kind} at line {b.position.line} but through memory"
    )
    changed = [name for name in assigned_names(body) if inside.get(name) is not before.get(name)]
    frame.variables = before | dict.fromkeys(changed, gone)


def _assert(frame: Frame, node: ast.Assert) -> None:
    b, holds = builder(), expressions.test(frame, node.test)
    if holds is True:
        return
    message = str(expressions.evaluate(frame, node.msg)) if node.msg else ast.unparse(node.test)
    if holds is False and not (b.scopes and b.is_on_host):
        raise AssertionError(f"assertion failed: {message}")
    if not b.is_on_host:
        raise TypeError("a run-time assert cannot stand in a grid, a launch or a loop")
    text = f"{b.source.file}:{node.lineno}: assertion failed: {message}"
    b.op(f"cf.assert {conversion.as_tile(holds)._name}, {quoted(text)}")
    if not b.scopes:
        _learn_sizes(frame, node.test)


def _learn_sizes(frame: Frame, fact: ast.expr) -> None:
    """After `assert x.shape[1] == 128`, that size is a constant."""
    match fact:
        case ast.BoolOp(op=ast.And()):
            for part in fact.values:
                _learn_sizes(frame, part)
        case ast.Compare() if all(isinstance(op, ast.Eq) for op in fact.ops):
            sides = [expressions.evaluate(frame, side) for side in (fact.left, *fact.comparators)]
            for equals in zip(*map(shapes.as_tuple, sides), strict=False):
                _learn_size(frame, equals)


def _learn_size(frame: Frame, equals: Sequence[object]) -> None:
    known = [value for value in equals if type(value) is int and value >= 0]
    names = {value._name for value in equals if isinstance(value, Tile)}
    for array in frame.variables.values() if known else ():
        if isinstance(array, Array) and not array._is_new:
            for axis in array._axes_of_size(names):
                array._fix_size(axis, known[0])


def _raise(frame: Frame, node: ast.expr) -> None:
    if "if" in builder().scopes:
        raise SyntaxError("a kernel cannot raise at run time; check its arguments with assert")
    exception = expressions.evaluate(frame, node)
    raise exception
