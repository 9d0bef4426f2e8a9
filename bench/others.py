"""Models of kinds that no schedule was written for, against the limit that the device sets them."""

from collections.abc import Iterator
from dataclasses import dataclass

from measure import Bench, Row


@dataclass(frozen=True)
class Case:
    model: str
    dims: int
    on_a_gpu: tuple[int, int]  # cells a side, and steps
    on_a_cpu: tuple[int, int]
    stages: int = 1  # kernels of about equal cost that make a step


CASES = (
    Case("cahn_hilliard", 2, (4096, 400), (2048, 100)),
    Case("eikonal", 2, (2048, 2000), (1024, 400)),
    Case("excitable", 2, (4096, 200), (1024, 60)),
    Case("ising", 2, (4096, 200), (1024, 50)),
    Case("maxwell", 3, (384, 100), (128, 60)),
    Case("mhd", 3, (192, 20), (64, 20), stages=2),
    Case("tilted", 3, (384, 40), (192, 10)),
)


def row(bench: Bench, case: Case) -> Row:
    side, steps = case.on_a_gpu if bench.on_gpu else case.on_a_cpu
    run = bench.koshi(f"bench/models/{case.model}.koshi", n=side, steps=steps)
    rate = side**case.dims * steps * case.stages / run["seconds"]["compute"] / 1e9
    note = f"{run['schedule']}; check {run['report']['check']:.9g}"
    return Row(f"{case.model}, {side} a side", rate, "Gcell/s", note=note, cost=bench.cost(run, ""))


def rows(bench: Bench) -> Iterator[Row]:
    return (row(bench, case) for case in CASES)
