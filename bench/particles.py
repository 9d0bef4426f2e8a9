"""The particle models, against OpenMC on a CPU and the plain schedule on a GPU."""

import os
import sys
from collections.abc import Iterator

from measure import PEERS, Bench, Json, Row, json_from

MODELS = {"takeda": "bench/models/takeda.koshi", "c5g7": "bench/models/c5g7_bare.koshi"}
WITH_PIN_POWERS = "dsl/examples/c5g7.koshi"


def rate(run: Json) -> float:
    return float(run["work"]["histories"] / run["seconds"]["compute"] / 1e6)


def openmc_row(title: str, case: str, ours: Json, python: str) -> Row:
    theirs = json_from(python, PEERS / "openmc_model.py", case, 20000, 60, 30)
    k, sigma = ours["report"]["k"], ours["report"]["k_sigma"]
    if abs(k - theirs["k"]) > 5 * (sigma**2 + theirs["sigma"] ** 2) ** 0.5:
        sys.exit(f"bench: {title}: Koshi gives k = {k}, but OpenMC gives {theirs['k']}")
    return Row(
        title, rate(ours), "M histories/s", f"OpenMC {theirs['version']}", theirs["rate"] / 1e6, ours["schedule"]
    )


def rows(bench: Bench) -> Iterator[Row]:
    histories = 2560000 if bench.on_gpu else 20000
    python = os.environ.get("OPENMC_PYTHON")
    for case, model in MODELS.items():
        title = f"{case}, {histories} histories a batch"
        ours = bench.koshi(model, histories=histories, batches=120)
        if python and not bench.on_gpu:
            yield openmc_row(title, case, ours, python)
        else:
            plain = bench.koshi(model, "--schedule=plain", histories=histories // 4, batches=52, repeats=1)
            yield Row(title, rate(ours), "M histories/s", "--schedule plain", rate(plain), ours["schedule"])
    # Every batch but the first scores, so that the tally's whole cost shows.
    counts = {"histories": histories, "batches": 100, "discard": 1}
    for tracking in "delta", "surface":
        bare, tallied = (
            bench.koshi(m, repeats=2, tracking=tracking, **counts) for m in (MODELS["c5g7"], WITH_PIN_POWERS)
        )
        yield Row(
            f"c5g7 with pin powers, {tracking} tracking", rate(tallied), "M histories/s", "without them", rate(bare)
        )
