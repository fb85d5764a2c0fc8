"""Times launches on the GPU."""

import random
import statistics
from collections.abc import Callable, Mapping, Sequence

import torch
from results import Timing

WARM_UP_ROUNDS = 3
# Several times any L2 cache, and slow enough to fill that the host stays ahead of the GPU.
EVICTION_BYTES = 512 << 20

Launch = Callable[[], object]


def summarize(microseconds: Sequence[float], late_share: float = 0) -> Timing:
    lower, median, upper = statistics.quantiles(microseconds, n=4)
    return Timing(median, lower, upper, late_share)


def time_interleaved(launches: Mapping[str, Launch], rounds: int) -> dict[str, Timing]:
    """Runs each launch once a round, in a new order, so that all see the same clocks and heat."""
    eviction = torch.empty(EVICTION_BYTES, device="cuda", dtype=torch.uint8)
    order = list(launches)
    shuffler = random.Random(0)
    samples: dict[str, list[tuple[torch.cuda.Event, torch.cuda.Event, bool]]] = {
        name: [] for name in order
    }
    for _ in range(WARM_UP_ROUNDS + rounds):
        shuffler.shuffle(order)
        for name in order:
            start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            eviction.zero_()
            start.record()
            launches[name]()
            stop.record()
            samples[name].append((start, stop, start.query()))
    torch.cuda.synchronize()

    timings = {}
    for name, each in samples.items():
        counted = each[WARM_UP_ROUNDS:]
        microseconds = [1e3 * start.elapsed_time(stop) for start, stop, _ in counted]
        timings[name] = summarize(microseconds, sum(is_late for *_, is_late in counted) / rounds)
    return timings


def fastest(launches: Mapping[str, Launch]) -> str:
    """A short race of all, and a longer one of the best."""
    names = list(launches)
    for kept, rounds in ((4, 5), (1, 20)):
        if len(names) > kept:
            timings = time_interleaved({name: launches[name] for name in names}, rounds)
            names = sorted(names, key=lambda name: timings[name].median)[:kept]
    return names[0]
