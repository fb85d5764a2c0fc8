"""What can run before and after a line of PTX."""

import re
from collections import defaultdict
from itertools import accumulate

from mutants import Instruction

END = "end"


class Flow:
    def __init__(self, lines):
        parsed = (Instruction.parse(line, text) for line, text in enumerate(lines, 1))
        self.code = {instruction.line: instruction for instruction in parsed if instruction}
        # Each kernel has labels of its own.
        kernels = [0, *accumulate(text.startswith("}") for text in lines)]
        labels = {
            (kernels[line], text[:-1]): line
            for line, text in enumerate(lines, 1)
            if text.startswith("$")
        }
        self.successors, self.predecessors = defaultdict(list), defaultdict(list)
        for line in range(1, len(lines)):
            one = self.code.get(line, Instruction(line, "", "", []))
            branches = one.mnemonic in ("bra", "bra.uni")
            if one.guard or not (branches or one.mnemonic in ("ret", "exit")):
                self.link(line, line + 1)
            # A branch to any other label closes a wait's own loop.
            if branches and (target := labels.get((kernels[line], one.operands[0]))):
                self.link(line, target)

    def link(self, first, second):
        self.successors[first].append(second)
        self.predecessors[second].append(first)

    def nearest(self, start, pattern, edges):
        """The text that first matches a mnemonic on each path, or END for a path without any."""
        found, seen, pending = set(), set(), list(edges[start])
        while pending:
            line = pending.pop()
            if line in seen:
                continue
            seen.add(line)
            if match := line in self.code and re.match(pattern, self.code[line].mnemonic):
                found.add(match[0])
            elif edges[line]:
                pending += edges[line]
            else:
                found.add(END)
        return found
