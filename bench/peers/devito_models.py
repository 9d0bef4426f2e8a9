"""devito_models.py sound|long_waves SIDE STEPS: the models of those names in Devito, with the best of its settings."""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import devito
import numpy as np
from devito import Eq, Function, Grid, Max, Operator, TimeFunction

# The equations, a function that sets their initial values, and one that gives the result after some steps.
Problem = tuple[list[Any], Callable[[], None], Callable[[int], Any]]

# Devito does not ask for huge pages itself, and glibc reads this only at the start.
ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "OMP_PROC_BIND": "true"}
REPEATS = 3


def unit_grid(side: int, dims: int) -> tuple[Any, list[Any]]:
    """Also gives the coordinates, x first. Devito's last axis is its fastest, so that is x."""
    grid = Grid(shape=(side,) * dims, extent=(side - 1.0,) * dims, dtype=np.float32)
    return grid, list(np.meshgrid(*[np.arange(side) + 0.5] * dims, indexing="ij", sparse=True))[::-1]


def sound(side: int, copies: int) -> Problem:
    grid, (x, y, z) = unit_grid(side, 3)
    courant_squared = Function(name="courant_squared", grid=grid)
    courant_squared.data[:] = 0.1 + 0.05 * np.sin((x + 2 * y + 3 * z) / 20)
    p = TimeFunction(name="p", grid=grid, time_order=2, space_order=8, save=devito.Buffer(copies + 1))

    def start() -> None:
        p.data[:] = np.exp(-sum((axis - side / 2) ** 2 for axis in (x, y, z)) / 50)

    update = Eq(p.forward, 2 * p - p.backward + courant_squared * p.laplace)
    return [update], start, lambda steps: p.data[(steps + 1) % (copies + 1)]


def long_waves(side: int, copies: int) -> Problem:
    grid, (x, y) = unit_grid(side, 2)
    row, column = grid.dimensions
    depth, highest = (Function(name=name, grid=grid) for name in ("depth", "highest"))
    depth.data[:] = 1 + 0.5 * np.sin((x + 2 * y) / 50)
    eta, east, north = (
        TimeFunction(name=name, grid=grid, save=devito.Buffer(copies)) for name in ("eta", "east", "north")
    )

    def start() -> None:
        eta.data[:] = np.exp(-((x - side / 2) ** 2 + (y - side / 2) ** 2) / 200)
        east.data[:] = north.data[:] = highest.data[:] = 0

    def beside(value: Any, axis: Any, cells: int) -> Any:
        return value.subs(axis, axis + cells * axis.spacing)

    def moved(flux: Any, axis: Any) -> Any:
        slope = beside(eta.forward, axis, 1) - eta.forward
        return Eq(flux.forward, flux - 0.1 * (depth + beside(depth, axis, 1)) * slope)

    outflow = east - beside(east, column, -1) + north - beside(north, row, -1)
    updates = [
        Eq(eta.forward, eta - 0.1 * outflow),
        Eq(highest, Max(highest, eta.forward)),
        moved(east, column),
        moved(north, row),
    ]
    return updates, start, lambda _: highest.data


def timed(problem: Problem, steps: int) -> dict[str, Any]:
    """By Devito's own timers, which leave out compiling and tuning."""
    equations, start, result = problem
    operator = Operator(equations, subs=equations[0].lhs.grid.spacing_map, opt="advanced")
    start()
    tuned = operator.arguments(time_m=1, time_M=steps, autotune=("aggressive", "destructive"))
    blocks = {name: int(size) for name, size in tuned.items() if name.endswith("_blk0_size")}
    untuned: dict[str, int] = {}
    runs = []
    for sizes in untuned, *[blocks] * REPEATS:
        start()
        summary = operator.apply(time_m=1, time_M=steps, **sizes)
        runs.append({"seconds": sum(entry.time for entry in summary.values()), "settings": sizes})
    energy = float(np.sum(np.asarray(result(steps), dtype=np.float64) ** 2))
    return min(runs, key=lambda run: run["seconds"]) | {"energy": energy, "version": devito.__version__}


def main() -> None:
    if not ENVIRONMENT.keys() <= os.environ.keys():
        os.execve(sys.executable, sys.orig_argv, ENVIRONMENT | dict(os.environ))
    model = {"sound": sound, "long_waves": long_waves}[sys.argv[1]]
    side, steps = map(int, sys.argv[2:])
    devito.configuration["language"] = "openmp"
    devito.configuration["log-level"] = "ERROR"
    runs = [timed(model(side, copies), steps) | {"in_place": copies == 1} for copies in (1, 2)]
    print(json.dumps(min(runs, key=lambda run: run["seconds"])))


if __name__ == "__main__":
    main()
