"""Weak scaling on the CPU: each rank has one core and the same work."""

import os
from collections.abc import Callable, Iterator

from measure import Bench, Json, Row

CASES: dict[str, tuple[str, Callable[[int], dict[str, object]]]] = {
    "tsunami, 2048 x 2048 a rank": (
        "tests/physics/hump.koshi",
        lambda ranks: {"cells": [2048, 2048 * ranks], "time_step": 0.0625, "duration": 24},
    ),
    "refined 3D Euler": ("bench/models/explosion.koshi", lambda ranks: {"n": 32, "steps": 8, "spheres": ranks}),
    "Takeda, 20000 histories a rank": (
        "bench/models/takeda.koshi",
        lambda ranks: {"histories": 20000 * ranks, "batches": 60},
    ),
    "ART, 64 a side a rank": ("bench/models/art.koshi", lambda ranks: {"n": 64, "nside": 8, "cubes": ranks}),
}


def rate(run: Json) -> float:
    return float(max(run["work"].values()) / run["seconds"]["compute"] / 1e6)


def rows(bench: Bench) -> Iterator[Row]:
    if bench.on_gpu:
        return
    os.environ["POCL_MAX_PTHREAD_COUNT"] = "1"
    for title, (model, settings) in CASES.items():
        alone = rate(bench.koshi(model, "--ranks=1", repeats=2, **settings(1)))
        for ranks in (2, 8) if len(os.sched_getaffinity(0)) >= 16 else (2,):
            run = bench.koshi(model, f"--ranks={ranks}", repeats=2, **settings(ranks))
            costs = ", ".join(f"{run['ranks'][name]:.3f} s {name}" for name in ("computing", "waiting", "exchanging"))
            note = f"{costs}; {run['bytes']['fields'] / 1e6:.0f} MB of fields a rank"
            yield Row(f"{title}, {ranks} ranks", rate(run) / ranks, "M/s a rank", "one rank", alone, note)
    del os.environ["POCL_MAX_PTHREAD_COUNT"]
