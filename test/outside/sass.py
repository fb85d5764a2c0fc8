"""Counts the instructions of a role's innermost loop in nvdisasm's listing."""

import re


class Listing:
    """The control-flow graph of one kernel, whose nodes are positions in `code`."""

    def __init__(self, text, kernel):
        body = text.split(f".text.{kernel}:")[1].split(".section")[0]
        self.code, labels = [], {}
        for label, instruction in re.findall(r"^(\S+):$|/\*[0-9a-f]+\*/ +(.*?) *;", body, re.M):
            if label:
                labels[label] = len(self.code)
            else:
                self.code.append(instruction)
        self.successors = []
        for position, instruction in enumerate(self.code):
            target = re.search(r"\bBRA\b.*`\((.*)\)", instruction)
            always_leaves = re.match(r"BRA(\.U)? `|EXIT|RET", instruction)
            following = [] if always_leaves or position + 1 == len(self.code) else [position + 1]
            self.successors.append(following + ([labels[target[1]]] if target else []))

    def matching(self, pattern, positions):
        return [
            position for position in sorted(positions) if re.search(pattern, self.code[position])
        ]

    def distances(self, start, inside):
        """The fewest steps, at least one, from `start` to each position that it reaches."""
        steps, queue = {}, [(start, 0)]
        for position, distance in queue:
            for successor in self.successors[position]:
                if successor in inside and successor not in steps:
                    steps[successor] = distance + 1
                    queue.append((successor, distance + 1))
        return steps

    def loop_around(self, position, inside):
        ahead = self.distances(position, inside).keys()
        behind = {position}
        while more := {p for p in ahead - behind if behind.intersection(self.successors[p])}:
            behind |= more
        return behind if position in ahead else set()

    def innermost_loop(self, pattern):
        """The most deeply nested loop that has such an instruction."""
        everything = set(range(len(self.code)))
        deepest = (0, set())
        for position in self.matching(pattern, everything):
            depth, inside = 0, everything
            while loop := self.loop_around(position, inside):
                depth += 1
                deepest = max(deepest, (depth, loop), key=lambda pair: pair[0])
                inside = loop - {entry for p in everything - loop for entry in self.successors[p]}
        return deepest[1]

    def trip(self, pattern, loop):
        """The shortest way round that passes every such instruction: no wait has to try again."""
        stops = self.matching(pattern, loop)
        legs = zip(stops, stops[1:] + stops[:1], strict=True)
        return sum(self.distances(start, loop)[end] for start, end in legs)


EXPECT_BYTES = r"SYNCS\.ARRIVE\.TRANS64"
MMAS_IN_A_STEP = 4


def instructions_per_step(text, kernel):
    """For the warp that loads, and for one that multiplies 64 deep into one accumulator."""
    listing = Listing(text, kernel)
    loads, products = listing.innermost_loop("UTMALDG"), listing.innermost_loop("UTCHMMA")
    load_steps = len(listing.matching(EXPECT_BYTES, loads))
    product_steps = len(listing.matching("UTCHMMA", products)) / MMAS_IN_A_STEP
    return {
        "load": listing.trip(f"UTMALDG|{EXPECT_BYTES}", loads) / load_steps,
        "mma": listing.trip("UTCHMMA|UTCBAR", products) / product_steps,
    }
