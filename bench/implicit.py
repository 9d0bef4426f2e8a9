"""`solve`: Poisson's equation beside hypre's multigrid, and a small model that solves in every step."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import PEERS, REPEATS, Bench, Json, Row, check_agreement, json_from, output_of

HYPRE = Path("/usr/include/hypre")
STEPS = 200


def pfmg(bench: Bench, side: int) -> Json | None:
    """With a rank for each core, if the device is the CPU and hypre is installed."""
    if bench.on_gpu or not HYPRE.is_dir() or not shutil.which("mpicc"):
        return None
    program = bench.scratch / "pfmg"
    output_of("mpicc", "-O3", "-march=native", f"-I{HYPRE}", PEERS / "pfmg.c", "-lHYPRE", "-lm", "-o", program)
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", len(os.sched_getaffinity(0))]
    return min((json_from(*launcher, program, side) for _ in range(REPEATS)), key=lambda run: run["seconds"])


def poisson_row(bench: Bench, side: int) -> Row:
    run = bench.koshi("bench/models/poisson.koshi", n=side)
    note = f"{run['report']['turns']} turns in {run['seconds']['compute'] * 1e3:.4g} ms"
    row = Row(f"Poisson, {side}³, f64, to 1e-8", side**3 / run["seconds"]["compute"] / 1e6, "Mcell/s", note=note)
    if peer := pfmg(bench, side):
        check_agreement(row.work, run["report"]["mean"], peer["mean"], 1e-7)
        row.peer_name, row.peer = "hypre's PFMG", side**3 / peer["seconds"] / 1e6
        row.note += f"; {peer['turns']} in {peer['seconds'] * 1e3:.4g} ms, {peer['method']}"
    return row


def rows(bench: Bench) -> Iterator[Row]:
    for side in (128, 251, 512) if bench.on_gpu else (64, 128):
        yield poisson_row(bench, side)
    run = bench.koshi("bench/models/solve_steps.koshi", steps=STEPS)
    note = f"{run['report']['turns'] / STEPS:.1f} turns a step"
    yield Row("a solve in each step, 256²", run["seconds"]["compute"] / STEPS * 1e6, "µs", note=note)
