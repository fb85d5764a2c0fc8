"""The variables of one call of a function, and where other names come from."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from tirx.language.merging import Undefined, Variables
from tirx.language.source import Source

_OWN_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp)


def assigned_names(nodes: Sequence[ast.AST]) -> list[str]:
    """In the order of the source, so that the IR is the same in every process."""
    return list(dict.fromkeys(_assigned(nodes)))


def _assigned(nodes: Sequence[ast.AST]) -> Iterator[str]:
    pending = list(reversed(nodes))
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                yield node.id
        elif isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.Assign):
            pending += reversed(node.targets)
        elif not isinstance(node, (*_OWN_SCOPES, ast.Expr)):
            pending += reversed(list(ast.iter_child_nodes(node)))


@dataclass
class Frame:
    source: Source
    outer: Frame | FunctionType  # The function's own closure and globals are outermost.
    local_names: Sequence[str] = ()
    variables: Variables = field(default_factory=dict)
    # What encloses the current statement in this function: "loop", "grid" or "with".
    constructs: list[str] = field(default_factory=list)

    def lookup(self, name: str) -> Any:
        if name in self.variables:
            value = self.variables[name]
            if isinstance(value, Undefined):
                raise NameError(f"'{name}' cannot be read here: {value.reason}")
            return value
        if name in self.local_names:
            raise NameError(f"'{name}' is read before it is assigned")
        if isinstance(self.outer, Frame):
            return self.outer.lookup(name)
        free = self.outer.__code__.co_freevars
        if name in free and self.outer.__closure__:
            return self.outer.__closure__[free.index(name)].cell_contents
        for namespace in (self.outer.__globals__, vars(builtins)):
            if name in namespace:
                return namespace[name]
        raise NameError(f"name '{name}' is not defined")
