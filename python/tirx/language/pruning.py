"""Drops the ops that nothing uses, such as the end of a slice, so that the IR reads well."""

import re

_NAME = re.compile(r"%\d+")
_PURE_OP = re.compile(
    r" *(%\d+) = (arith\.|math\.|memref\.(dim|cast) |tile\.(broadcast|reshape|mma) )"
)


def pruned(text: str) -> str:
    """Each op without regions is a line, and uses follow definitions."""
    used: set[str] = set()
    kept = []
    for line in reversed(text.split("\n")):
        found = _PURE_OP.match(line)
        if not found or found[1] in used:
            used.update(_NAME.findall(line))
            kept.append(line)
    return "\n".join(reversed(kept))
