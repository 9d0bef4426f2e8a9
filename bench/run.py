"""Times Koshi beside its peers on one device, and prints one table."""

import argparse
import tempfile
from pathlib import Path

import bodies
import commands
import compiler
import flow
import implicit
import kernels
import others
import particles
import projection
import ranks
import rays
import roofline
import stencils
import tuning
from measure import Bench, Row

GROUPS = {
    "stencils": stencils.rows,
    "waves": stencils.devito_rows,
    "kernels": kernels.rows,
    "others": others.rows,
    "solve": implicit.rows,
    "particles": particles.rows,
    "rays": rays.rows,
    "lattice": flow.lattice_rows,
    "refined": flow.refined_rows,
    "bodies": bodies.rows,
    "commands": commands.small_rows,
    "large": commands.large_rows,
    "compiler": compiler.rows,
    "ranks": ranks.rows,
    "projection": projection.rows,
    "tuning": tuning.rows,
}


def line(bench: Bench, row: Row) -> str:
    ratio = f"{row.koshi / row.peer:.2f}" if row.peer else ""
    peer = f"{row.peer:.4g}" if row.peer else ""
    share = f"{row.koshi / bench.limit(row.cost):.0%}" if row.cost else ""
    return f"| {row.work} | {row.koshi:.4g} {row.unit} | {row.peer_name} | {peer} | {ratio} | {share} | {row.note} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"{', '.join(GROUPS)} (default: all)")
    parser.add_argument("--device", help="an index from `koshi devices` (default: Koshi's)")
    parser.add_argument("--no-arrays", action="store_true", help="leave out PyTorch and JAX, which take minutes")
    parser.add_argument("--tune", type=float, default=0, metavar="SECONDS", help="tune each model first, so long")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw a roofline chart in this SVG file")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"unknown group {unknown.pop()}")
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.device, not options.no_arrays, options.tune)
        print(f"{bench.description}\n")
        print("| work | Koshi | peer | its rate | ratio | of the device's limit | note |")
        print("| --- " * 7 + "|", flush=True)
        rows = []
        for group in options.groups or GROUPS:
            for row in GROUPS[group](bench):
                rows.append(row)
                print(line(bench, row), flush=True)
        if options.chart:
            roofline.draw(bench, rows, options.chart)


if __name__ == "__main__":
    main()
