"""Each way of breaking tirx's own kernels must give a finding or a wrong result."""

import random
from collections import Counter

import pytest
from exemptions import (
    exemption,
    last_barrier_after_the_last_waits,
    last_wait_for_a_commit,
    one_of_several_fences,
)
from subjects import Program, subjects

SUBJECTS = {arch: subjects(arch) for arch in ("sm_100a", "sm_90a")}
SEEDS = 4
SAMPLED_SYNCHRONIZATION, SAMPLED_PRODUCTS = 10, 4


def sample(mutants, seed):
    """Drawn apart, because the many fields of the products would crowd out the rest."""
    products = [mutant for mutant in mutants if ".mma" in mutant.instruction.mnemonic]
    others = [mutant for mutant in mutants if ".mma" not in mutant.instruction.mnemonic]
    draw = random.Random(seed).sample
    return draw(others, SAMPLED_SYNCHRONIZATION) + draw(products, SAMPLED_PRODUCTS)


@pytest.mark.parametrize(("arch", "name"), [(a, name) for a in SUBJECTS for name in SUBJECTS[a]])
def test_mutants(arch, name, request):
    program = Program(SUBJECTS[arch][name], arch)
    mutants = program.mutants
    if not request.config.getoption("--all-mutants", default=False):
        mutants = sample([mutant for mutant in mutants if not exemption(mutant, name)], arch + name)
    fates, survivors = Counter(), []
    for mutant in mutants:
        rule = exemption(mutant, name)
        fate = program.fate(mutant, seeds=1 if rule else SEEDS)
        fates[rule or fate if fate == "survived" else fate] += 1
        if fate == "survived" and not rule:
            survivors.append(str(mutant))
    print(dict(fates))
    assert not survivors, "\n".join(survivors)


@pytest.mark.parametrize(
    ("name", "rules"),
    [
        ("tma", [one_of_several_fences]),
        ("multicast", [last_wait_for_a_commit, last_barrier_after_the_last_waits]),
    ],
)
def test_what_stands_in_for_each_other_cannot_all_go(name, rules):
    program = Program(SUBJECTS["sm_100a"][name], "sm_100a")
    mutants = [mutant for mutant in program.mutants if any(rule(mutant, name) for rule in rules)]
    assert len(mutants) > 1
    assert program.fate(*mutants) == "finding"
