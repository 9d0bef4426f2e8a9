"""Projects weak scaling to 288 GPUs, from the messages that small runs send here. docs/ranks.md has the method."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from measure import Bench, Row

GPUS = 288
SECONDS_A_MESSAGE = 20e-6  # the network's latency, and a share of packing
SECONDS_A_BYTE = 1 / 12.5e9 + 2 / 25e9  # the network, and a copy between device and host at each end
RAY_SPLIT = (8, 6, 6)
RAY_WAVES = 9  # the bundles of an octant at Nside 8, of up to twelve directions each
RAY_STAGES = RAY_WAVES + sum(RAY_SPLIT) - 3


def busy_share_of_pipeline() -> float:
    """The share of a sweep that a rank has work in, if each stage lasts as long as the busiest rank's."""
    longest: Counter[int] = Counter()
    for place in itertools.product(*map(range, RAY_SPLIT)):
        upwind = itertools.product(*((at, parts - 1 - at) for at, parts in zip(place, RAY_SPLIT, strict=True)))
        longest |= Counter(sum(hops) + wave for hops in upwind for wave in range(RAY_WAVES))
    return 8 * RAY_WAVES / longest.total()


@dataclass
class Case:
    title: str
    model: str
    flags: list[str]
    settings: dict[str, object]
    rate: float  # of one GPU, from docs/performance.md
    # What a rank amid others has at full size, over what one has in the small run.
    work: float
    messages: float
    volume: float
    busy: float = 1  # the share of a pipeline's stages that a rank has work in


CASES = [
    Case(
        "tsunami, 16384 a side",
        "tests/physics/hump.koshi",
        ["--ranks=2", "--split=1x2", "--schedule=steps=8"],
        {"cells": [512, 1024], "time_step": 0.0625, "duration": 37.5},
        rate=430e9,
        work=32**2,
        messages=8,
        volume=4 * 32,
    ),
    Case(
        "heat, 1024 a side",
        "bench/models/heat.koshi",
        ["--ranks=2", "--split=1x1x2", "--schedule=steps=4"],
        {"n": 128, "steps": 200},
        rate=797e9,
        work=2 * 8**3,
        messages=26,
        volume=6 * 8**2,
    ),
    Case(
        "refined 3D Euler, 160 a side on three levels",
        "bench/models/explosion.koshi",
        ["--ranks=8"],
        {"n": 64, "steps": 8},
        rate=2.16e9,
        work=5**3,
        messages=26 / 7,
        volume=2 * 5**2,
    ),
    Case(
        "Takeda, 2,560,000 histories",
        "bench/models/takeda.koshi",
        ["--ranks=2"],
        {"histories": 40000, "batches": 60},
        rate=849e6,
        work=128,
        messages=2 * math.ceil(math.log2(GPUS)),  # sums go up a tree and down again
        volume=2 * math.sqrt(128 * GPUS / 2),  # the sites that change rank are a random walk
    ),
    Case(
        "ART, 256 a side",
        "bench/models/art.koshi",
        ["--ranks=2", "--split=1x1x2"],
        {"n": 32, "nside": 8, "cubes": 2},
        rate=203e9,
        work=8**3,
        messages=6 * RAY_STAGES / 4,  # the small run has four waves, and one face
        volume=6 * 8**2,
        busy=busy_share_of_pipeline(),
    ),
]


def rows(bench: Bench) -> Iterator[Row]:
    for case in CASES:
        run = bench.koshi(case.model, *case.flags, repeats=1, **case.settings)
        ranks = run["ranks"]
        seconds = max(run["work"].values()) / ranks["count"] * case.work / case.rate
        messages = ranks["messages"] / ranks["count"] * case.messages / seconds
        volume = ranks["bytes"] / ranks["count"] * case.volume / seconds
        efficiency = case.busy / (1 + messages * SECONDS_A_MESSAGE + volume * SECONDS_A_BYTE)
        note = (
            f"{ranks['messages']} messages and {ranks['bytes'] / 1e6:.3g} MB on {ranks['count']} ranks; so "
            f"{messages:.3g} messages and {volume / 1e6:.3g} MB for each second that a GPU computes"
        )
        yield Row(f"{case.title} a GPU, projected to {GPUS}", 100 * efficiency, "%", note=note)
