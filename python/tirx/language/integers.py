"""What is known of run-time Python ints: the length of `i : i + 64`, and which are not negative."""

from tirx.language.tile import Tile


def is_natural(x: Tile) -> bool:
    return x._least is not None and x._least >= 0


def at_least(x: Tile, least: int | None) -> Tile:
    x._least = least
    return x


def _sum(a: dict[str, int], b: dict[str, int], factor: int) -> dict[str, int]:
    terms = {name: a.get(name, 0) + factor * b.get(name, 0) for name in a | b}
    return {name: multiple for name, multiple in terms.items() if multiple}


def _constant(terms: dict[str, int]) -> int | None:
    return terms.get("", 0) if terms.keys() <= {""} else None


def distance(start: Tile, stop: Tile) -> int | None:
    """`stop - start`, if it is the same in every run."""
    return _constant(_sum(stop._terms, start._terms, -1))


def learn(symbol: str, a: Tile, b: Tile, result: Tile) -> None:
    """Records what follows for `result`, which is `a symbol b`."""
    left, right = _constant(a._terms), _constant(b._terms)
    if symbol in ("+", "-"):
        result._terms = _sum(a._terms, b._terms, 1 if symbol == "+" else -1)
    elif symbol == "*" and right is not None:
        result._terms = _sum({}, a._terms, right)
    elif symbol == "*" and left is not None:
        result._terms = _sum({}, b._terms, left)

    if a._least is None or b._least is None:
        return
    if symbol == "+":
        result._least = a._least + b._least
    elif symbol == "-" and right is not None:
        result._least = a._least - right
    elif symbol in ("*", "//", "%", ">>") and is_natural(a) and is_natural(b):
        result._least = a._least * b._least if symbol == "*" else 0
    if result._least is not None and abs(result._least) >= 1 << 31:  # It may be made to wrap.
        result._least = None
