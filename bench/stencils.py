"""The grid models, against hand-written kernels, array frameworks and an OpenMP loop."""

import importlib.util
import time
from collections.abc import Iterator

from measure import KOSHI, REPEATS, ROOT, Bench, Json, Row, cell_rate, check_agreement, output_of

HEAT = "bench/models/heat.koshi"
TSUNAMI = "tests/physics/hump.koshi"
EBISU = 902.0  # Gcell/s on an H100, for Jacobi at 8568 a side (the code of Zhang et al. 2023)


def peer_runs(bench: Bench, work: str, size: list[int], steps: int) -> Iterator[tuple[str, Json]]:
    yield "hand-written OpenCL", bench.c_peer("kernels", bench.device, work, steps, *size)
    if not bench.on_gpu and work == "heat":
        yield "gcc -O3 -march=native -fopenmp", bench.c_peer("heat_loop", steps, size[0])
    for framework in ("torch", "jax") if bench.arrays else ():
        if importlib.util.find_spec(framework):
            yield (
                framework.replace("torch", "torch.compile"),
                bench.python_peer("arrays", framework, work, steps, *size),
            )


def compare(bench: Bench, work: str, size: list[int], steps: int, ours: Json, label: str) -> Iterator[Row]:
    title = f"{work}, {' x '.join(map(str, size))}, {steps} steps"
    updates, seconds = ours["work"]["cell_updates"], ours["seconds"]["compute"]
    cost = bench.cost(ours, label)
    for name, theirs in peer_runs(bench, work, size, steps):
        if "peak" in theirs:
            check_agreement(title, ours["report"]["peak"], theirs["peak"], 1e-4)
        note = f"{seconds:.4g} s; {ours['schedule']}"
        yield Row(title, updates / seconds / 1e9, "Gcell/s", name, updates / theirs["seconds"] / 1e9, note, cost)


def jacobi_row(bench: Bench) -> Row:
    side, steps = (8568, 960) if bench.on_gpu else (4096, 240)
    ours = bench.koshi("bench/models/jacobi.koshi", n=side, steps=steps)
    check_agreement("Jacobi", ours["report"]["decay"], ours["report"]["expected"], 1e-4)
    name, peer = ("EBISU on an H100, not run here", EBISU) if bench.on_gpu else ("", None)
    cost = bench.cost(ours, "Jacobi")
    return Row(f"Jacobi, {side} x {side}", cell_rate(ours), "Gcell/s", name, peer, ours["schedule"], cost)


def beside_devito(bench: Bench, work: str, side: int, steps: int, ours: Json, label: str = "") -> Row:
    cost = bench.cost(ours, label)
    row = Row(f"{work}, {side} a side", cell_rate(ours), "Gcell/s", note=ours["schedule"], cost=cost)
    if theirs := bench.cpu_peer("devito_models", work, side, steps):
        if work == "acoustic":
            check_agreement(row.work, ours["report"]["final_peak"], theirs["peak"], 1e-3)
        else:
            check_agreement(row.work, ours["report"]["energy"], theirs["energy"], 1e-4)
        row.peer_name = f"Devito {theirs['version']}"
        row.peer = ours["work"]["cell_updates"] / theirs["seconds"] / 1e9
    return row


def devito_rows(bench: Bench) -> Iterator[Row]:
    ours = bench.koshi("bench/models/long_waves.koshi", n=4096, steps=96)
    yield beside_devito(bench, "long_waves", 4096, 96, ours)
    for cell in 12.5, 4.0 if bench.on_gpu else 6.25:
        ours = bench.koshi("dsl/examples/acoustic.koshi", cell=cell)
        yield beside_devito(
            bench,
            "acoustic",
            round(1800 / cell) + 1,
            ours["report"]["steps"],
            ours,
            "acoustic wave" if cell < 12.5 else "",
        )


def slowest_build(bench: Bench) -> Row:
    def seconds_to_build(model: object) -> float:
        start = time.perf_counter()
        output_of(KOSHI, "build", model, "--device", bench.device, "-o", bench.scratch / "built")
        return time.perf_counter() - start

    examples = sorted((ROOT / "dsl/examples").glob("*.koshi"))
    seconds, name = max((min(seconds_to_build(model) for _ in range(REPEATS)), model.name) for model in examples)
    return Row("koshi build, the slowest example", seconds, "s", note=name)


def rows(bench: Bench) -> Iterator[Row]:
    yield Row("the device's copy bandwidth", bench.copy_bandwidth, "GB/s")
    yield Row("the device's fused products", bench.operation_rate, "G/s")
    yield from compare(bench, "tsunami", [1040, 668], 7200, bench.koshi(TSUNAMI), "small tsunami")
    side, steps = (16384, 600) if bench.on_gpu else (4096, 96)
    time_step = 0.0625
    large = bench.koshi(TSUNAMI, cells=[side, side], time_step=time_step, duration=steps * time_step, repeats=2)
    yield from compare(bench, "tsunami", [side, side], steps, large, "tsunami")
    side = 1024 if bench.on_gpu else 256
    yield from compare(bench, "heat", [side] * 3, 200, bench.koshi(HEAT, n=side, steps=200), "heat")
    yield jacobi_row(bench)
    yield slowest_build(bench)
