"""The ways to break one line of PTX."""

import re
from dataclasses import dataclass

REMOVABLE = re.compile(
    r"bar\.|barrier\.|fence\.|mbarrier\.(init|arrive|expect_tx)|wgmma\.(fence|commit|wait)"
    r"|tcgen05\.(fence|wait|commit|alloc|dealloc)|cp\.async\.(bulk\.)?(commit|wait|mbarrier)"
)
WAIT = re.compile(r"mbarrier\.(try|test)_wait")

# A bit of each field. PTX ISA 9.7.15.5.1.2.2, 9.7.16.4.1 and 9.7.16.4.2.
MATRIX_FIELDS = {"start": 0, "leading offset": 22, "stride offset": 38, "base offset": 49}
MATRIX_FIELDS |= {"swizzle": 62, "swizzle's upper bit": 63}
TCGEN05_MATRIX_FIELDS = MATRIX_FIELDS | {"version": 46, "offset mode": 52, "atom size": 61}
INSTRUCTION_FIELDS = {"sparsity": 2, "D type": 4, "A type": 7, "B type": 10, "A sign": 13}
INSTRUCTION_FIELDS |= {"B sign": 14, "A major": 15, "B major": 16, "N": 18, "M": 27}


@dataclass
class Instruction:
    line: int
    guard: str
    mnemonic: str
    operands: list

    @classmethod
    def parse(cls, line, text):
        match = re.fullmatch(r"\s*(@\S+\s+)?([a-z][\w.:]+)\s*([^;]*);\s*", text)
        if match:
            operands = re.findall(r"\[.*?\]|\{.*?\}|[^\s,]+", match[3])
            return cls(line, match[1] or "", match[2], operands)
        return None

    def with_operand(self, position, operand):
        operands = list(self.operands)
        operands[position] = str(operand)
        return f"{self.guard}{self.mnemonic} {', '.join(operands)};"

    def changed(self, position, operation, amount):
        """With an operand that has been through an operation such as xor.b64."""
        change = f"{operation} mutated, {self.operands[position]}, {amount};"
        type_ = operation.split(".")[1]
        return f"{{ .reg .{type_} mutated; {change} {self.with_operand(position, 'mutated')} }}"


def count_changes(instruction, position, what, step):
    yield f"raise the {what}", instruction.changed(position, "add.s32", step)
    yield f"lower the {what}", instruction.changed(position, "add.s32", -step)


def descriptor_changes(instruction, fields):
    for position, side in [(1, "A"), (2, "B")]:
        if instruction.operands[position][0] not in "[{":
            for name, bit in fields.items():
                yield f"change {side}'s {name}", instruction.changed(position, "xor.b64", 1 << bit)


def accumulation_change(instruction, position):
    operand = instruction.operands[position]
    if operand in ("0", "1"):
        return "invert accumulation", instruction.with_operand(position, 1 - int(operand))
    return "invert accumulation", instruction.changed(position, "xor.pred", 1)


def mutations(instruction):
    """Pairs of a description and the text that replaces the line."""
    mnemonic, operands = instruction.mnemonic, instruction.operands
    if REMOVABLE.match(mnemonic):
        yield "remove", ""
    if WAIT.match(mnemonic):
        yield "remove", f"setp.eq.u32 {operands[0]}, 0, 0;"
        yield "flip the parity", instruction.changed(2, "xor.b32", 1)
    elif mnemonic.startswith("mbarrier.init"):
        yield from count_changes(instruction, 1, "count", 1)
    elif "expect_tx" in mnemonic:
        yield from count_changes(instruction, -1, "byte count", 16)
    elif re.match(r"bar(rier)?\.(sync|arrive)", mnemonic) and len(operands) == 2:
        yield from count_changes(instruction, 1, "count", 32)
    elif "wait_group" in mnemonic:
        yield "wait for one group less", instruction.with_operand(0, int(operands[0]) + 1)
    elif mnemonic.startswith("wgmma.mma_async"):
        yield from descriptor_changes(instruction, MATRIX_FIELDS)
        yield accumulation_change(instruction, 3)
        for position, value in enumerate(map(int, operands[4:]), 4):
            what, other = ("a sign", -value) if position < 6 else ("a major", 1 - value)
            yield f"change {what}", instruction.with_operand(position, other)
    elif mnemonic.startswith("tcgen05.mma"):
        yield from descriptor_changes(instruction, TCGEN05_MATRIX_FIELDS)
        yield accumulation_change(instruction, -1)
        for name, bit in INSTRUCTION_FIELDS.items():
            yield f"change the {name}", instruction.changed(3, "xor.b32", 1 << bit)
    if re.search(r"\.multicast::cluster(\.|$)", mnemonic):
        position = -2 if "cache_hint" in mnemonic else -1
        yield "change the multicast mask", instruction.changed(position, "xor.b16", 1)
