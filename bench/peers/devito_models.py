"""devito_models.py sound|long_waves SIDE STEPS: the models of those names in Devito, with the best of its settings."""

import json
import sys
from collections.abc import Callable
from typing import Any

import devito
import numpy as np
from devito import Eq, Function, Grid, Max, Operator, TimeFunction

# The equations, a function that sets their initial values, and one that gives the result after some steps.
Problem = tuple[list[Any], Callable[[], None], Callable[[int], Any]]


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
    equations, start, result = problem
    operator = Operator(equations, subs=equations[0].lhs.grid.spacing_map)
    seconds = []
    for tuning in "off", "aggressive":
        start()
        summary = operator.apply(time_m=1, time_M=steps, autotune=(tuning, "preemptive"))
        seconds.append(sum(entry.time for entry in summary.values()))
    energy = float(np.sum(np.asarray(result(steps), dtype=np.float64) ** 2))
    return {"seconds": min(seconds), "energy": energy, "version": devito.__version__}


def main() -> None:
    model = {"sound": sound, "long_waves": long_waves}[sys.argv[1]]
    side, steps = map(int, sys.argv[2:])
    devito.configuration["language"] = "openmp"
    devito.configuration["log-level"] = "ERROR"
    runs = [timed(model(side, copies), steps) for copies in (1, 2)]  # in place, or not
    print(json.dumps(min(runs, key=lambda run: run["seconds"])))


if __name__ == "__main__":
    main()
