"""Checks the compile-time options of ops, and spells them. One that is left out gives ""."""

import operator
from collections.abc import Sequence

from tirx.language.builder import listed


def choice(name: str, value: str | None, allowed: Sequence[str], form: str = " {}") -> str:
    if value is None:
        return ""
    if not isinstance(value, str) or value not in allowed:
        raise ValueError(f"{name} must be one of {listed(list(map(repr, allowed)))}, not {value!r}")
    return form.format(value)


def flag(keyword: str, value: bool) -> str:
    return f" {keyword}" if value else ""


def number(keyword: str, value: int | None, least: int = 0) -> str:
    if value is None:
        return ""
    if not least <= operator.index(value) < 1 << 31:
        raise ValueError(f"{keyword} must be from {least} to 2^31 - 1, not {value}")
    return f" {keyword} {operator.index(value)}"


def numbers(keyword: str, values: Sequence[int] | None) -> str:
    return f" {keyword} [{listed(list(map(operator.index, values)))}]" if values else ""
