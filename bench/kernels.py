"""Wide stencils, heavy fluxes and reductions in every step, against hand-written CUDA and Devito, in f32 and f64."""

from collections.abc import Iterator
from dataclasses import dataclass

from measure import Bench, Row, check_agreement


@dataclass(frozen=True)
class Case:
    model: str  # in bench/models and in bench/peers/cuda
    side: int
    steps: int
    tolerance: float = 1e-3


ON_A_GPU = (
    Case("sound", 512, 60),
    Case("elastic", 384, 50),
    Case("weno", 2048, 50),
    Case("shallow", 4096, 200),
    Case("shallow", 512, 4000),
    Case("gradients", 384, 200, 1e-2),
    Case("gradients", 64, 200, 1e-2),
)
ON_A_CPU = (
    Case("sound", 256, 60),
    Case("elastic", 192, 50),
    Case("weno", 512, 20),
    Case("shallow", 2048, 50),
    Case("shallow", 128, 4000),
    Case("gradients", 192, 100),
    Case("gradients", 32, 100),
)
IN_DEVITO = ("sound", "elastic")


def row(bench: Bench, case: Case, precision: str) -> Row:
    ours = bench.koshi(f"bench/models/{case.model}.koshi", n=case.side, steps=case.steps, precision=precision)
    result = Row(f"{case.model}, {case.side} a side, {precision}", 0, "µs a step", note=ours["schedule"])
    result.koshi = 1e6 * ours["seconds"]["compute"] / case.steps
    (check,) = ours["report"].values()
    real = {"f32": "float", "f64": "double"}[precision]
    if theirs := bench.cuda_peer(case.model, SIDE=case.side, STEPS=case.steps, REAL=real):
        result.peer_name = "hand-written CUDA"
        check_agreement(result.work, check, theirs["check"], case.tolerance)
    elif case.model in IN_DEVITO and precision == "f32":
        if theirs := bench.cpu_peer("devito_models", case.model, case.side, case.steps):
            result.peer_name = f"Devito {theirs['version']}"
            check_agreement(result.work, check, theirs["energy"], case.tolerance)
    result.peer = 1e6 * theirs["seconds"] / case.steps if theirs else None
    return result


def rows(bench: Bench) -> Iterator[Row]:
    for precision in "f32", "f64":
        for case in ON_A_GPU if bench.on_gpu else ON_A_CPU:
            yield row(bench, case, precision)
