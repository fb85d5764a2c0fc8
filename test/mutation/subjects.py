"""tirx's own kernels, in shapes just large enough that every ring wraps round."""

import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from contractions import Contraction
from flow import Flow
from harness import EXAMPLES, ROOT, normal
from launches import call, run_program
from mutants import Instruction, mutations


@dataclass
class Subject:
    source: str
    inputs: list
    schedule: str = ""
    flags: tuple = ("--sms=1",)


def gemm(schedule, *flags, equation="mk,kn->mn", m=640, n=128, k=320):
    contraction = Contraction(equation, sizes={"m": m, "n": n, "k": k})
    return Subject(
        contraction.on_tensors(), contraction.operands(), schedule, flags or ("--sms=1",)
    )


def example(name, *inputs):
    return Subject((EXAMPLES / f"{name}.mlir").read_text(), inputs, "stages=2", ("--sms=2",))


def subjects(arch):
    alone = "stages=2,tile=128x128x64" + (",cta-group=1" if arch == "sm_100a" else "")
    rows = np.random.default_rng(0).integers(0, 200, 1280, np.int32)
    a, b, c = normal("bf16", (1280, 192), (192, 128), (192, 128))
    x, y, z = normal("bf16", (1280, 128), (128, 320), (320, 128))
    found = {
        "tma": gemm(alone),
        "cp-async": gemm(alone, "--sms=1", "--view=arg0=pitch=324", equation="mk,nk->mn"),
        "plain-copies": gemm(alone + ",copy=sync", equation="km,kn->mn"),
        "unspecialized": gemm(alone + ",warp-specialize=0", equation="km,nk->mn"),
        "multicast": gemm(alone + ",cluster=2x1", "--sms=2", m=1280),
        "gated_products": example("gated_products", a, b, c),
        "gathered_rows": example("gathered_rows", a[:200], rows, b),
        "chained_products": example("chained_products", x, y, z),
        "online_softmax": example("online_softmax", *normal("bf16", *[(2, 640, 64)] * 3)),
    }
    if arch == "sm_100a":
        paired = "stages=2,tile=128x128x64,cta-group=2"
        controlled = "stages=2,tile=128x64x64,cta-group=2,consumers=2,scheduler=clc"
        attention = (ROOT / "examples" / "attention" / "softmax_attention.mlir").read_text()
        found["softmax_attention"] = Subject(attention, normal("bf16", *[(3, 512, 128)] * 3))
        found["two-ctas"] = gemm(paired, "--sms=2", m=1280)
        found["launch-control"] = gemm(controlled, "--sms=2", m=5632, n=64, k=192)
    return found


@dataclass
class Mutant:
    instruction: Instruction
    change: str
    text: str
    modes: list  # Of its descriptors, as --coverage words them.
    flow: Flow

    def next(self, pattern):
        return self.flow.nearest(self.instruction.line, pattern, self.flow.successors)

    def previous(self, pattern):
        return self.flow.nearest(self.instruction.line, pattern, self.flow.predecessors)

    def __str__(self):
        return f"{self.change}: {self.instruction.mnemonic} at line {self.instruction.line}"


class Program:
    """A subject's PTX, with the mutants of every line that runs."""

    def __init__(self, subject, arch):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "subject.mlir")
            source.write_text(subject.source)
            flags = [f"--arch={arch}", f"--schedule={subject.schedule}", "--emit=ptx"]
            done = call("tirx-opt", source, *flags)
        assert done.returncode == 0, done.stderr
        self.subject, self.lines = subject, done.stdout.split("\n")
        original = self.run(self.lines, "--coverage")
        assert original.status == 0, original.messages
        (self.expected,) = original.outputs

        modes = defaultdict(list)
        for line, _, mode in original.executed:
            modes[line] += [mode] if mode else []
        flow = Flow(self.lines)
        self.mutants = [
            Mutant(instruction, change, text, modes[line], flow)
            for line, instruction in flow.code.items()
            if line in modes
            for change, text in mutations(instruction)
        ]

    def run(self, lines, *flags):
        return run_program("\n".join(lines), self.subject.inputs, 1, *self.subject.flags, *flags)

    def fate(self, *mutants, seeds=1):
        """'finding', 'wrong result' or 'survived'. PTX that does not parse is no mutant."""
        lines = list(self.lines)
        for mutant in mutants:
            lines[mutant.instruction.line - 1] = mutant.text
        for seed in range(seeds):
            outcome = self.run(lines, f"--seed={seed}")
            if outcome.status:
                assert not re.search(r"internal error|\.ptx:\d+:\d+: ", outcome.messages)
                return "finding"
            if not np.array_equal(outcome.outputs[0], self.expected):
                return "wrong result"
        return "survived"
