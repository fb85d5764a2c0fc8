"""Evaluates expressions. Python does the work: on constants it computes, and on tiles it emits."""

import ast
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tirx.language import calls, control, conversion
from tirx.language.builder import builder
from tirx.language.frames import Frame
from tirx.language.tile import Tile

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.MatMult: operator.matmul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Not: control.negation,
    ast.Eq: lambda a, b: _equal(a, b),
    ast.NotEq: lambda a, b: control.negation(_equal(a, b)) if _are_sequences(a, b) else a != b,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: lambda a, b: _is(a, b),
    ast.IsNot: lambda a, b: not _is(a, b),
    ast.In: lambda item, items: _contains(items, item),
    ast.NotIn: lambda item, items: control.negation(_contains(items, item)),
}

_UNSUPPORTED = {
    ast.NamedExpr: "':='",
    ast.Yield: "'yield'",
    ast.YieldFrom: "'yield from'",
    ast.Await: "'await'",
    ast.Set: "a set",
    ast.SetComp: "a set",
    ast.DictComp: "a dict comprehension",
}


def _is(a: object, b: object) -> bool:
    if any(isinstance(x, Tile) for x in (a, b)) and all(map(conversion.is_number, (a, b))):
        raise TypeError("'is' cannot compare run-time numbers; use ==")
    return a is b


def _are_sequences(a: object, b: object) -> bool:
    return any(isinstance(a, kind) and isinstance(b, kind) for kind in (tuple, list))


def _equal(a: Any, b: Any) -> Any:
    """Tuples such as shapes may hold run-time numbers."""
    if not _are_sequences(a, b):
        return a == b
    if len(a) != len(b):
        return False
    same: Any = True
    for x, y in zip(a, b, strict=True):
        flag = x is y or control.truth(_equal(x, y))
        if flag is False:
            return False
        same = same if flag is True else same & flag
    return same


def _contains(items: Any, item: Any) -> Any:
    if not isinstance(items, tuple | list) or not calls.has_run_time_value([item, items]):
        return item in items
    found: Any = False
    for candidate in items:
        found |= control.truth(_equal(item, candidate))
    return found


def evaluate(frame: Frame, node: ast.expr) -> Any:
    b = builder()
    outer, b.node = b.node, node
    value = _evaluate(frame, node)
    b.node = outer  # An exception leaves it at the place to report.
    return value


def _evaluate(frame: Frame, node: ast.expr) -> Any:
    match node:
        case ast.Constant():
            return node.value
        case ast.Name():
            return frame.lookup(node.id)
        case ast.Attribute():
            return getattr(evaluate(frame, node.value), node.attr)
        case ast.Subscript():
            return evaluate(frame, node.value)[evaluate(frame, node.slice)]
        case ast.Slice():
            parts = (node.lower, node.upper, node.step)
            return slice(*[part and evaluate(frame, part) for part in parts])
        case ast.Tuple():
            return tuple(_items(frame, node.elts))
        case ast.List():
            return _items(frame, node.elts)
        case ast.Dict():
            return _entries(frame, [k and evaluate(frame, k) for k in node.keys], node.values)
        case ast.UnaryOp(op=ast.Not()):
            return control.negation(test(frame, node.operand))
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](evaluate(frame, node.operand))
        case ast.BinOp():
            left, right = evaluate(frame, node.left), evaluate(frame, node.right)
            return binary(node.op, left, right, (node.left, node.right))
        case ast.BoolOp():
            return _short_circuit(node.op, node.values, lambda part: evaluate(frame, part))
        case ast.Compare():
            return _chain(frame, evaluate(frame, node.left), node.ops, node.comparators)
        case ast.IfExp():
            return control.choose(
                test(frame, node.test),
                lambda: evaluate(frame, node.body),
                lambda: evaluate(frame, node.orelse),
            )
        case ast.Call():
            function, arguments = evaluate(frame, node.func), _items(frame, node.args)
            keys, values = [k.arg for k in node.keywords], [k.value for k in node.keywords]
            return calls.call(function, arguments, _entries(frame, keys, values))
        case ast.Lambda():
            return calls.define(frame, node)
        case ast.ListComp() | ast.GeneratorExp():
            inner = Frame(frame.source, frame)
            return [evaluate(inner, node.elt) for _ in _bindings(inner, node.generators)]
        case ast.JoinedStr():
            return "".join([evaluate(frame, part) for part in node.values])
        case ast.FormattedValue():
            value = evaluate(frame, node.value)
            value = {"r": repr, "s": str, "a": ascii}.get(chr(node.conversion % 128), _same)(value)
            return format(value, evaluate(frame, node.format_spec) if node.format_spec else "")
    raise SyntaxError(f"a kernel cannot use {_UNSUPPORTED.get(type(node), 'this expression')}")


def _same(value: Any) -> Any:
    return value


def test(frame: Frame, node: ast.expr) -> Tile | bool:
    """Where only the truth counts, the operands of `and` and `or` need no common type."""
    if isinstance(node, ast.BoolOp):
        return control.truth(_short_circuit(node.op, node.values, lambda part: test(frame, part)))
    b = builder()
    outer, b.node = b.node, node
    flag = control.truth(_evaluate(frame, node))
    b.node = outer
    return flag


def binary(op: ast.operator, left: Any, right: Any, nodes: tuple[ast.expr, ast.expr]) -> Any:
    # A product that is added at once, and has no name, accumulates in the tensor cores.
    if isinstance(op, ast.Add) and isinstance(left, Tile) and isinstance(right, Tile):
        for product, other, node in ((right, left, nodes[1]), (left, right, nodes[0])):
            if product._accumulate and isinstance(node, ast.BinOp | ast.Call):
                total = product._accumulate(other)
                if total is not None:
                    return total
    return _OPERATORS[type(op)](left, right)


def _short_circuit(
    op: ast.boolop, parts: Sequence[ast.expr], value_of: Callable[[ast.expr], Any]
) -> Any:
    first = value_of(parts[0])
    if len(parts) == 1:
        return first
    paths = [lambda: _short_circuit(op, parts[1:], value_of), lambda: first]
    return control.choose(first, *(paths if isinstance(op, ast.And) else reversed(paths)))


def _chain(frame: Frame, left: Any, ops: Sequence[ast.cmpop], rest: Sequence[ast.expr]) -> Any:
    right = evaluate(frame, rest[0])
    holds = _OPERATORS[type(ops[0])](left, right)
    if len(ops) == 1:
        return holds

    def others() -> Any:
        return _chain(frame, right, ops[1:], rest[1:])

    if conversion.shape_of(holds):
        return holds & others()
    return control.choose(holds, others, lambda: holds)


def _items(frame: Frame, nodes: Sequence[ast.expr]) -> list[Any]:
    items: list[Any] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            items += unrolled(evaluate(frame, node.value))
        else:
            items.append(evaluate(frame, node))
    return items


def _entries(frame: Frame, keys: Sequence[Any], nodes: Sequence[ast.expr]) -> dict[Any, Any]:
    """A key of None stands for `**`."""
    entries: dict[Any, Any] = {}
    for key, node in zip(keys, nodes, strict=True):
        value = evaluate(frame, node)
        entries.update(value if key is None else {key: value})
    return entries


def unrolled(iterable: Any) -> Iterator[Any]:
    for item in iterable:
        builder().count_step()
        yield item


def _bindings(frame: Frame, clauses: Sequence[ast.comprehension]) -> Iterator[None]:
    if not clauses:
        yield
        return
    for item in unrolled(evaluate(frame, clauses[0].iter)):
        assign(frame, clauses[0].target, item)
        if all(evaluate(frame, condition) for condition in clauses[0].ifs):
            yield from _bindings(frame, clauses[1:])


def assign(frame: Frame, target: ast.expr, value: Any) -> None:
    match target:
        case ast.Name():
            frame.variables[target.id] = value
        case ast.Starred():
            assign(frame, target.value, value)
        case ast.Tuple() | ast.List():
            for part, item in zip(target.elts, _unpacked(target.elts, value), strict=True):
                assign(frame, part, item)
        case ast.Subscript():
            set_item(evaluate(frame, target.value), evaluate(frame, target.slice), value)
        case _:
            raise SyntaxError("a kernel cannot assign to an attribute")


def set_item(container: Any, key: Any, value: Any) -> None:
    if not type(container).__module__.startswith("tirx."):
        raise TypeError(
            f"a kernel cannot change a {conversion.described(container)}; build another, or pass "
            "an array as an argument"
        )
    container[key] = value


def _unpacked(targets: Sequence[ast.expr], value: Any) -> list[Any]:
    items = list(unrolled(value))
    for at, target in enumerate(targets):
        if isinstance(target, ast.Starred) and len(items) >= len(targets) - 1:
            end = len(items) - (len(targets) - 1 - at)
            return [*items[:at], items[at:end], *items[end:]]
    if len(items) != len(targets):
        raise ValueError(f"{len(items)} values cannot be unpacked into {len(targets)} variables")
    return items
