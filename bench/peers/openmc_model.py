"""openmc_model.py takeda|c5g7 HISTORIES BATCHES DISCARD: OpenMC's multigroup mode on all cores, with no tallies."""

import csv
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import openmc

Data = dict[str, dict[str, Any]]
PITCH = 1.26

# A quarter of each assembly, from its central pin outward.
QUARTERS = {
    "uo2": "FUUGUUGUU UUUUUUUUU UUUUUUUUU GUUGUUGUU UUUUUUUUU UUUUUGUUU GUUGUUUUU UUUUUUUUU UUUUUUUUU",
    "mox": "FccGccGba ccccccbba ccccccbba GccGccGba cccccbbba ccccbGbba GbbGbbbba bbbbbbbba aaaaaaaaa",
}
FUELS = {"U": "uo2", "a": "mox43", "b": "mox70", "c": "mox87", "G": "guide_tube", "F": "fission_chamber"}


def takeda_data() -> Data:
    def material(total: list[float], absorption: list[float], scatter: list[float]) -> dict[str, Any]:
        return {"total": total, "absorption": absorption, "scatter": [scatter[:2], [0, scatter[2]]]}

    core = material([0.223775, 1.03864], [8.52709e-3, 0.158196], [0.192423, 2.28253e-2, 0.880439])
    return {
        "core": core | {"fission": [9.09319e-3, 0.290183], "nu": [1, 1], "chi": [1, 0]},
        "reflector": material([0.250367, 1.64482], [4.16392e-4, 2.02999e-2], [0.193446, 5.65042e-2, 1.62452]),
        "empty": material([1.28407e-2, 1.20676e-2], [4.65132e-5, 1.32890e-3], [1.277e-2, 2.40997e-5, 1.07387e-2]),
    }


def c5g7_data() -> Data:
    with (Path(__file__).parents[2] / "dsl/examples/data/c5g7.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    data: Data = {name: {} for name in list(rows[0])[3:]}
    for name, quantities in data.items():
        for row in rows:
            quantities.setdefault(row["quantity"], []).append(float(row[name]))
        quantities["scatter"] = np.reshape(quantities["scatter"], (7, 7))
    return data


def make_materials(data: Data, library_path: Path) -> dict[str, Any]:
    groups = openmc.mgxs.EnergyGroups(np.geomspace(1e-5, 1e7, len(next(iter(data.values()))["total"]) + 1))
    library, materials = openmc.MGXSLibrary(groups), {}
    for name, values in data.items():
        entry = openmc.XSdata(name, groups)
        entry.order = 0
        entry.set_total(np.array(values["total"]))
        entry.set_absorption(np.array(values["absorption"]))
        entry.set_scatter_matrix(np.array(values["scatter"])[:, :, np.newaxis])
        if any(values.get("fission", [])):
            entry.set_fission(np.array(values["fission"]))
            entry.set_nu_fission(np.multiply(values["nu"], values["fission"]))
            entry.set_chi(np.array(values["chi"], dtype=float))
        library.add_xsdata(entry)
        materials[name] = openmc.Material(name=name)
        materials[name].set_density("macro", 1)
        materials[name].add_macroscopic(name)
    library.export_to_hdf5(library_path)
    return materials


def octant(width: float) -> Any:
    planes = openmc.XPlane, openmc.YPlane, openmc.ZPlane
    return openmc.Intersection(+p(0, boundary_type="reflective") & -p(width, boundary_type="vacuum") for p in planes)


def takeda_cells(materials: dict[str, Any]) -> list[Any]:
    box, x15 = octant(25), openmc.XPlane(15)
    core = -x15 & -openmc.YPlane(15) & -openmc.ZPlane(15)
    channel = +x15 & -openmc.XPlane(20) & -openmc.YPlane(5)
    regions = {"core": core, "empty": channel, "reflector": ~core & ~channel}
    return [openmc.Cell(fill=materials[name], region=box & region) for name, region in regions.items()]


def c5g7_cells(materials: dict[str, Any]) -> list[Any]:
    cylinder, water = openmc.ZCylinder(r=0.54), materials["moderator"]
    pins = {
        name: openmc.Universe(
            cells=[openmc.Cell(fill=fill, region=-cylinder), openmc.Cell(fill=water, region=+cylinder)]
        )
        for name, fill in materials.items()
    }
    pins["moderator"] = openmc.Universe(cells=[openmc.Cell(fill=water)])

    def lattice(above_fuel: bool) -> Any:
        def pin(i: int, j: int) -> Any:
            letter = QUARTERS["uo2" if i // 17 == j // 17 else "mox"].split()[abs(j % 17 - 8)][abs(i % 17 - 8)]
            return pins[{"G": "control_rod", "F": FUELS["F"]}.get(letter, "moderator") if above_fuel else FUELS[letter]]

        made = openmc.RectLattice()
        made.lower_left, made.pitch, made.outer = (0, 0), (PITCH, PITCH), pins["moderator"]
        made.universes = [[pin(i, j) for i in range(34)] for j in reversed(range(34))]
        return made

    box, top = octant(51 * PITCH), openmc.ZPlane(34 * PITCH)
    plan = -openmc.XPlane(34 * PITCH) & -openmc.YPlane(34 * PITCH)
    parts = (lattice(False), plan & -top), (lattice(True), plan & +top), (water, ~plan)
    return [openmc.Cell(fill=fill, region=box & region) for fill, region in parts]


def main() -> None:
    takeda = sys.argv[1] == "takeda"
    histories, batches, discard = map(int, sys.argv[2:])
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    with tempfile.TemporaryDirectory() as scratch:
        library = Path(scratch, "library.h5")
        materials = make_materials(takeda_data() if takeda else c5g7_data(), library)
        cells = (takeda_cells if takeda else c5g7_cells)(materials)
        model = openmc.Model(openmc.Geometry(cells), openmc.Materials(materials.values()))
        model.materials.cross_sections = str(library)
        settings = model.settings
        settings.energy_mode, settings.output = "multi-group", {"summary": False, "tallies": False}
        settings.particles, settings.batches, settings.inactive = histories, batches, discard
        box = openmc.stats.Box([0] * 3, [15 if takeda else 30] * 3)
        settings.source = openmc.IndependentSource(space=box, constraints={"fissionable": True})
        with openmc.StatePoint(model.run(cwd=scratch, output=False), autolink=False) as result:
            rate = histories * batches / result.runtime["simulation"]
            print(json.dumps({"k": result.keff.n, "sigma": result.keff.s, "rate": rate, "version": openmc.__version__}))


if __name__ == "__main__":
    main()
