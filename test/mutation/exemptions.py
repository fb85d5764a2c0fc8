"""The changes that a rule of the PTX ISA makes harmless. Any other survivor is a checker's bug.

None of this is a reason to take the instruction out of the compiler.
"""

import re

from flow import END

TENSOR_MEMORY = r"tcgen05\.(alloc|dealloc|ld|st|mma|cp)"
ANY_ACCESS = (
    r"tcgen05\.(ld|st|mma|cp)|wgmma\.mma|cp\.async\.(c[ag]|bulk\.tensor)|(ld|st)(matrix|\.)"
)


def removes(mutant, pattern):
    return mutant.change == "remove" and re.match(pattern, mutant.instruction.mnemonic)


def unused_leading_offset(mutant, _):
    """9.7.15.5.1.2.1.1 and 9.7.16.3.1.1: a swizzled K-major operand has no use for the field, and
    an MN-major one only beyond the width of its swizzle."""
    side = re.fullmatch("change (.)'s leading offset", mutant.change)
    text = " ".join([mutant.instruction.mnemonic, *mutant.modes])
    layout = side and re.search(rf"{side[1]} (\d+)-bit (\w+)-major swizzle=(\d+)B", text)
    if not layout:
        return False
    extent = int(re.search(r"(?:M=|\.m)(\d+)" if side[1] == "A" else r"(?:N=|64n)(\d+)", text)[1])
    extent //= 2 if "cta_group::2" in text else 1
    return layout[2] == "K" or extent * int(layout[1]) <= 8 * int(layout[3])


def initialization_before_a_full_barrier(mutant, _):
    """9.7.13.1 and 9.7.13.3: a barrier that is not .relaxed orders the writes by itself."""
    if not removes(mutant, r"fence\.mbarrier_init"):
        return False
    return mutant.next(r"bar\.sync|barrier\.\S+") <= {"bar.sync", "barrier.cluster.arrive.aligned"}


def warp_has_just_met(mutant, _):
    """9.7.15.7.3 and 9.7.16.8.5: the wait is .sync.aligned, and no lane has used memory since."""
    meetings = {"wgmma.wait_group", "tcgen05.wait", "bar.warp.sync", "bar.sync"}
    pattern = "|".join([*meetings, r"(ld|st)\.shared|(ld|st)matrix|cp\.async\.bulk\.wait"])
    return removes(mutant, r"bar\.warp\.sync") and mutant.previous(pattern) <= meetings


def warp_meets_at_a_barrier(mutant, _):
    """9.7.13.3: the cluster's barrier, which comes next, waits for all lanes too."""
    following = mutant.next(rf"barrier\.cluster|mbarrier|{ANY_ACCESS}")
    return removes(mutant, r"bar\.warp\.sync") and following == {"barrier.cluster"}


def bytes_may_come_before_they_are_expected(mutant, _):
    """9.7.13.15.6: the phase stays open until the arrival that expects the answer's bytes."""
    following = mutant.next(r"clusterlaunchcontrol\.\w+")
    return (
        removes(mutant, r"bar\.warp\.sync")
        and "clusterlaunchcontrol.try_cancel" in following
        and mutant.previous(r"mbarrier\.\w+|ld\.") <= {"mbarrier.arrive", "mbarrier.try_wait"}
    )


def fence_at_allocation(mutant, _):
    """9.7.16.6.1 and 9.7.16.6.3: the fences order asynchronous instructions, and alloc and dealloc
    are synchronous."""
    return removes(mutant, r"tcgen05\.fence") and (
        mutant.previous(TENSOR_MEMORY) <= {"tcgen05.alloc", END}
        or mutant.next(TENSOR_MEMORY) <= {"tcgen05.dealloc", END}
    )


def one_of_several_fences(mutant, _):
    """9.7.16.6.3: one fence orders what follows after every earlier wait. An MMA has one after the
    wait for its accumulator and one after that for its operands; a test removes them together."""
    following = mutant.next(r"tcgen05\.(fence::after|ld|st)")
    return removes(mutant, r"tcgen05\.fence::after") and following <= {"tcgen05.fence::after", END}


def load_awaited_with_the_next(mutant, _):
    """9.7.16.6.4.5: the registers are safe without a wait, and a later one precedes the signal."""
    pattern = r"tcgen05\.(wait::ld|fence::before|st)"
    return removes(mutant, r"tcgen05\.wait::ld") and "tcgen05.wait::ld" in mutant.next(pattern)


def store_awaited_with_the_next(mutant, _):
    """9.7.16.8.5: the wait after the next chunk's store covers this one, before the signal."""
    following = mutant.next(r"tcgen05\.(wait::st|fence::before)")
    return removes(mutant, r"tcgen05\.wait::st") and "tcgen05.wait::st" in following


def second_wgmma_fence(mutant, _):
    """9.7.15.7.1: no register of an accumulator has been touched since the last fence."""
    pattern = r"wgmma\.(fence|wait)"
    return removes(mutant, r"wgmma\.fence") and mutant.previous(pattern) == {"wgmma.fence"}


def last_wait_for_a_commit(mutant, _):
    """9.7.16.12.1: a commit tracks all earlier MMAs, so the accumulator's covers those for which a
    role waits when it has no more work."""
    return (
        removes(mutant, r"mbarrier\.try_wait")
        and "tcgen05.dealloc" in mutant.next(TENSOR_MEMORY)
        and mutant.next(ANY_ACCESS) == {END}
    )


def neighbour_is_released_with_the_first(mutant, subject):
    """9.7.16.12.1: two tiles give up their queries after the same products, so the wait for the
    first's slot covers the second's, whose copy is the next with the same tensor map."""
    if subject != "online_softmax" or not removes(mutant, r"mbarrier\.try_wait"):
        return False
    code, line = mutant.flow.code, mutant.instruction.line
    loads = [
        at for at in code if re.match(r"cp\.async\.bulk\.tensor\.\dd\.shared", code[at].mnemonic)
    ]
    around = [at for at in loads if at < line][-1:] + [at for at in loads if at > line][:1]
    maps = [code[at].operands[1].split(",")[0] for at in around]
    return len(maps) == 2 and maps[0] == maps[1]


def last_barrier_after_the_last_waits(mutant, subject):
    """8.9.5: the warps have already met, or waited for each signal from their peers, after their
    last access. Where they have not, in the subjects named here, the barrier must be missed."""
    is_needed = subject in ("tma", "unspecialized") and mutant.instruction.mnemonic == "bar.sync"
    return (
        removes(mutant, r"bar\.sync|barrier\.cluster\.wait")
        and not is_needed
        and "tcgen05.dealloc" in mutant.next(TENSOR_MEMORY)
        and mutant.next(ANY_ACCESS) == {END}
    )


def staging_buffer_is_free(mutant, subject):
    """8.9.5: on Hopper a tile takes more steps than the ring has slots, so each warp has waited,
    through the ring, for the others to have read the last tile's staging buffer."""
    return (
        removes(mutant, r"bar\.sync")
        and subject in ("cp-async", "plain-copies")
        and mutant.next(rf"bar\.sync|{ANY_ACCESS}") == {"stmatrix"}
    )


REPEATED_HAND_OFFS = {
    "gated_products": r"tcgen05\.fence",
    "chained_products": r"tcgen05\.fence",
    "softmax_attention": r"tcgen05\.(fence|wait::ld)|bar\.warp\.sync",
    "online_softmax": r"tcgen05\.(fence|wait::ld)|bar\.warp\.sync",
    "launch-control": r"bar\.warp\.sync",
}


def repeated_hand_off(mutant, subject):
    """8.9.5 and 9.7.16.6.3: with two rings between them, the same two roles signal each other twice
    before either acts, and the second signal carries the order of the first."""
    uses_tensor_memory = "tcgen05.dealloc" in mutant.next(r"tcgen05\.dealloc")
    pattern = REPEATED_HAND_OFFS.get(subject)
    return pattern and uses_tensor_memory and removes(mutant, pattern)


EXEMPTIONS = [
    unused_leading_offset,
    initialization_before_a_full_barrier,
    warp_has_just_met,
    warp_meets_at_a_barrier,
    bytes_may_come_before_they_are_expected,
    fence_at_allocation,
    one_of_several_fences,
    load_awaited_with_the_next,
    store_awaited_with_the_next,
    second_wgmma_fence,
    last_wait_for_a_commit,
    neighbour_is_released_with_the_first,
    last_barrier_after_the_last_waits,
    staging_buffer_is_free,
    repeated_hand_off,
]


def exemption(mutant, subject):
    return next((rule.__name__ for rule in EXEMPTIONS if rule(mutant, subject)), None)
