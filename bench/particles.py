"""The particle models, against OpenMC on a CPU and the plain schedule on a GPU."""

import os
import sys
from collections.abc import Iterator

from measure import PEERS, Bench, Json, Row, check_agreement, json_from

MODELS = {"takeda": "bench/models/takeda.koshi", "c5g7": "bench/models/c5g7_bare.koshi"}
CPU_HISTORIES, BATCHES = 20000, 120
DISCARD = {"takeda": 20, "c5g7": 50}  # as in the models
MCX = 267.0  # M photons/s on an H100, for cube60 (pmcx 0.8.1)
WITH_PIN_POWERS = "dsl/examples/c5g7.koshi"


def rate(run: Json) -> float:
    return float(run["work"]["histories"] / run["seconds"]["compute"] / 1e6)


def openmc_rows(title: str, theirs: Json, ours: Json) -> Iterator[Row]:
    k, sigma, peer = ours["report"]["k"], ours["report"]["k_sigma"], f"OpenMC {theirs['version']}"
    if abs(k - theirs["k"]) > 5 * (sigma**2 + theirs["sigma"] ** 2) ** 0.5:
        sys.exit(f"bench: {title}: Koshi gives k = {k}, but OpenMC gives {theirs['k']}")
    yield Row(title, rate(ours), "M histories/s", peer, theirs["rate"] / 1e6, ours["schedule"])
    their_seconds = CPU_HISTORIES * BATCHES / theirs["rate"]
    merits = 1e-6 / (sigma**2 * ours["seconds"]["compute"]), 1e-6 / (theirs["sigma"] ** 2 * their_seconds)
    yield Row(f"{title}: 1 / (variance of k x time)", merits[0], "million/s", peer, merits[1])


def voxel_rows(bench: Bench) -> Iterator[Row]:
    name, peer = ("MCX on an H100, not run here", MCX) if bench.on_gpu else ("", None)
    for tracking in "delta", "surface":
        ours = bench.koshi("bench/models/cube60.koshi", tracking=tracking, histories=10**7 if bench.on_gpu else 50000)
        check_agreement("cube60", ours["report"]["absorbed"], 0.1769, 0.01)
        yield Row(f"cube60, {tracking} tracking", rate(ours), "M histories/s", name, peer, ours["schedule"])


def small_batch_row(bench: Bench) -> Row:
    batches = 1000 if bench.on_gpu else BATCHES
    ours = bench.koshi(MODELS["takeda"], histories=10000, batches=batches)
    return Row("takeda, 10000 histories a batch", 1e6 * ours["seconds"]["compute"] / batches, "µs a batch")


def rows(bench: Bench) -> Iterator[Row]:
    yield from voxel_rows(bench)
    yield small_batch_row(bench)
    histories = 2560000 if bench.on_gpu else CPU_HISTORIES
    python = os.environ.get("OPENMC_PYTHON")
    for case, model in MODELS.items():
        title = f"{case}, {histories} histories a batch"
        ours = bench.koshi(model, histories=histories, batches=BATCHES)
        if python and not bench.on_gpu:
            counts = CPU_HISTORIES, BATCHES, DISCARD[case]
            yield from openmc_rows(title, json_from(python, PEERS / "openmc_model.py", case, *counts), ours)
        else:
            plain = bench.koshi(model, "--schedule=plain", histories=histories // 4, batches=52, repeats=1)
            yield Row(title, rate(ours), "M histories/s", "--schedule plain", rate(plain), ours["schedule"])
    # Every batch but the first scores, so that the tally's whole cost shows.
    settings = {"histories": histories, "batches": 100, "discard": 1}
    for tracking in "delta", "surface":
        bare, tallied = (
            bench.koshi(m, repeats=2, tracking=tracking, **settings) for m in (MODELS["c5g7"], WITH_PIN_POWERS)
        )
        yield Row(
            f"c5g7 with pin powers, {tracking} tracking", rate(tallied), "M histories/s", "without them", rate(bare)
        )
