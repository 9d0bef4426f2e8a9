"""Lattice Boltzmann against the memory's limit, and refined grids against the same models on uniform ones."""

import re
from collections.abc import Iterator

from measure import ROOT, Bench, Row, cell_rate, check_agreement


def without_refinement(bench: Bench, model: str) -> str:
    """A copy of a model without its refine block."""
    path = bench.scratch / f"uniform_{model.rsplit('/', 1)[1]}"
    path.write_text(re.sub(r"^refine \{.*?^\}", "", (ROOT / model).read_text(), flags=re.MULTILINE | re.DOTALL))
    return str(path)


def lattice_rows(bench: Bench) -> Iterator[Row]:
    side, steps = (256, 1000) if bench.on_gpu else (128, 96)
    for model, storage, quoted in ("d3q19", "f32", 16.7), ("d3q19_f16", "f16", 26.5):
        ours = bench.koshi(f"bench/models/{model}.koshi", n=side, steps=steps)
        note = f"{ours['bytes']['fields'] / side**3:.0f} bytes a cell; {ours['schedule']}"
        row = Row(f"D3Q19, {side} a side, {storage}", cell_rate(ours), "Gcell/s", note=note)
        row.cost = bench.cost(ours, f"D3Q19, {storage}")
        check_agreement(row.work, ours["report"]["energy"], ours["report"]["expected"], 0.02)
        if bench.on_gpu:
            row.peer_name, row.peer = "FluidX3D 3.7 on an H100, not run here", quoted
        elif storage == "f32" and (theirs := bench.cpu_peer("lbmpy_model", side, steps)):
            check_agreement(row.work, ours["report"]["energy"], theirs["energy"], 0.01)
            row.peer_name, row.peer = f"lbmpy {theirs['version']}", side**3 * steps / theirs["seconds"] / 1e9
        yield row


def rate_row(bench: Bench, title: str, model: str, sizes: tuple[int, int, int], **settings: object) -> Row:
    base, uniform, steps = sizes
    ours = bench.koshi(model, n=base, steps=steps, repeats=2, **settings)
    theirs = bench.koshi(without_refinement(bench, model), n=uniform, steps=steps, repeats=2)
    title = f"{title}, three levels, {ours['report']['leaf_cells'] / 1e6:.1f} M cells"
    cost = bench.cost(ours, "refined Euler" if "Euler" in title else "")
    note = f"{ours['schedule']} against {theirs['schedule']}"
    return Row(title, cell_rate(ours), "Gcell/s", f"uniform, {uniform} a side", cell_rate(theirs), note, cost)


def sedov_rows(bench: Bench) -> Iterator[Row]:
    model = "dsl/examples/sedov.koshi"
    base, levels = (48, 3) if bench.on_gpu else (16, 2)
    settings = {"charge_radius": 0.08, "duration": 0.3}
    ours = bench.koshi(model, n=base, levels=levels, repeats=1, **settings)
    theirs = bench.koshi(without_refinement(bench, model), n=base << levels, repeats=1, **settings)
    title, peer = f"Sedov, {levels + 1} levels", f"uniform, {base << levels} a side"
    radii = [run["report"]["shock_radius"] for run in (ours, theirs)]
    check_agreement(title, radii[0], radii[1], 0.01)
    note = f"shock radii {radii[0]:.5f} and {radii[1]:.5f}"
    yield Row(title, ours["seconds"]["compute"], "s", peer, theirs["seconds"]["compute"], note)
    yield Row(title, ours["bytes"]["fields"] / 1e6, "MB", peer, theirs["bytes"]["fields"] / 1e6)


def refined_rows(bench: Bench) -> Iterator[Row]:
    shear, explosion = ((2048, 4096, 1000), (160, 256, 60)) if bench.on_gpu else ((512, 1024, 100), (48, 96, 12))
    for block in 32, 16:
        yield rate_row(bench, f"D2Q9 in blocks of {block}", "bench/models/shear.koshi", shear, block=block)
    yield rate_row(bench, "3D Euler", "bench/models/explosion.koshi", explosion)
    yield from sedov_rows(bench)
