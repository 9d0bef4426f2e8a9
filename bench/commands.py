"""Every example as a whole command, by the wall clock: from empty caches, and run again."""

import shutil
import tempfile
import time
from collections.abc import Iterator

from measure import KOSHI, Bench, Json, Row, json_from

CACHES = "XDG_CACHE_HOME", "CUDA_CACHE_PATH"

# Settings that make each example about ten to a hundred times the work of its defaults.
LARGE: dict[str, Json] = {
    "acoustic": {"cell": 5.0},
    "art": {"n": 128},
    "c5g7": {"histories": 2000000},
    "cavity": {"n": 768},
    "collapse": {"n": 32},
    "convection": {"n": 96},
    "cylinder": {"levels": 3},
    "dendrite": {"cells": [384, 320], "size": [46.08, 38.4]},
    "feedback": {"histories": 1000000},
    "flapping": {"cells": [512, 256]},
    "heat": {"cells": [800, 400]},
    "implicit": {"cells": [1280, 640]},
    "kobayashi": {"histories": 10000000},
    "sedov": {"n": 32},
    "shadow": {"n": 192},
    "slab": {"layers": 1024},
    "sod": {"n": 1536},
    "stromgren": {"n": 65},
    "takeda": {"histories": 4000000},
    "tissue": {"histories": 20000000},
    "tsunami": {"cells_per_degree": 240},
}


def timed(bench: Bench, example: str, settings: Json, cache: str) -> tuple[float, Json]:
    output = bench.scratch / "command"
    shutil.rmtree(output, ignore_errors=True)
    sets = [f"--set={name}={value}" for name, value in settings.items()]
    words = [KOSHI, "run", f"dsl/examples/{example}.koshi", "--json", "--device", bench.device, "-o", output, *sets]
    start = time.perf_counter()
    run = json_from("env", *(f"{name}={cache}" for name in CACHES), *words)
    return time.perf_counter() - start, run


def row(bench: Bench, example: str, size: str, settings: Json) -> Row:
    with tempfile.TemporaryDirectory() as cache:
        cold, _ = timed(bench, example, settings, cache)
        warm, run = timed(bench, example, settings, cache)
    note = f"{cold:.2f} s from empty caches; compute {run['seconds']['compute']:.3g} s"
    return Row(f"koshi run {example}, {size}", warm, "s", note=note)


def small_rows(bench: Bench) -> Iterator[Row]:
    return (row(bench, example, "as it comes", {}) for example in LARGE)


def large_rows(bench: Bench) -> Iterator[Row]:
    return (row(bench, example, "large", settings) for example, settings in LARGE.items())
