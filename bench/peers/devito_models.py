"""devito_models.py MODEL SIDE STEPS: sound, long_waves, elastic or acoustic in Devito, with the best of its settings.

SIDE is the number of cells along x. `energy` is the sum of the result's squares, and `peak` is its largest magnitude.
"""

import json
import os
import sys
from collections.abc import Callable
from typing import Any

import devito
import numpy as np
from devito import Eq, Function, Grid, Max, Operator, SparseTimeFunction, TimeFunction

# The equations, a function that sets their initial values, and one that gives the result after some steps.
Problem = tuple[list[Any], Callable[[], None], Callable[[int], Any]]

# Devito does not ask for huge pages itself, and glibc reads this only at the start.
ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "OMP_PROC_BIND": "true"}
REPEATS = 3


def unit_grid(side: int, dims: int) -> tuple[Any, list[Any]]:
    """Also gives the coordinates, x first. Devito's last axis is its fastest, so that is x."""
    grid = Grid(shape=(side,) * dims, extent=(side - 1.0,) * dims, dtype=np.float32)
    return grid, list(np.meshgrid(*[np.arange(side) + 0.5] * dims, indexing="ij", sparse=True))[::-1]


def beside(value: Any, axis: Any, cells: int) -> Any:
    return value.subs(axis, axis + cells * axis.spacing)


def sound(side: int, _steps: int, copies: int) -> Problem:
    grid, (x, y, z) = unit_grid(side, 3)
    courant_squared = Function(name="courant_squared", grid=grid)
    courant_squared.data[:] = 0.1 + 0.05 * np.sin((x + 2 * y + 3 * z) / 20)
    p = TimeFunction(name="p", grid=grid, time_order=2, space_order=8, save=devito.Buffer(copies + 1))

    def start() -> None:
        p.data[:] = np.exp(-sum((axis - side / 2) ** 2 for axis in (x, y, z)) / 50)

    update = Eq(p.forward, 2 * p - p.backward + courant_squared * p.laplace)
    return [update], start, lambda steps: p.data[(steps + 1) % (copies + 1)]


def long_waves(side: int, _steps: int, copies: int) -> Problem:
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


def elastic(side: int, _steps: int, copies: int) -> Problem:
    """The model does not average its materials onto the staggered points, so the differences are written out."""
    grid, (x, y, z) = unit_grid(side, 3)
    axes = grid.dimensions[::-1]
    b, lam, mu = (Function(name=name, grid=grid) for name in ("b", "lam", "mu"))
    for material, below, above in (b, 0.2, 0.15), (lam, 0.2, 0.3), (mu, 0.1, 0.15):
        material.data[:] = np.broadcast_to(np.where(z < side / 2, below, above), grid.shape)
    v, s, q = (
        [TimeFunction(name=f"{name}{k}", grid=grid, space_order=4, save=devito.Buffer(copies)) for k in range(3)]
        for name in "vsq"
    )

    def start() -> None:
        pulse = np.exp(-200 * ((x / side - 0.3) ** 2 + (y / side - 0.5) ** 2 + (z / side - 0.5) ** 2))
        for k in range(3):
            s[k].data[:] = pulse
            v[k].data[:] = q[k].data[:] = 0

    def up(w: Any, k: int) -> Any:
        return 9 / 8 * (beside(w, axes[k], 1) - w) - 1 / 24 * (beside(w, axes[k], 2) - beside(w, axes[k], -1))

    def down(w: Any, k: int) -> Any:
        return up(beside(w, axes[k], -1), k)

    turns = (0, 1, 2), (1, 2, 0), (2, 0, 1)
    strain = [down(v[k].forward, k) for k in range(3)]
    updates = [
        *(Eq(v[i].forward, v[i] + b * (up(s[i], i) + down(q[k], j) + down(q[j], k))) for i, j, k in turns),
        *(Eq(s[i].forward, s[i] + lam * sum(strain) + 2 * mu * strain[i]) for i in range(3)),
        *(Eq(q[i].forward, q[i] + mu * (up(v[j].forward, k) + up(v[k].forward, j))) for i, j, k in turns),
    ]
    return updates, start, lambda steps: [part.data[(steps + 1) % copies] for part in v]


def acoustic(side: int, steps: int, copies: int) -> Problem:
    """The example as a leapfrog, with a sparse source and receivers. Its walls mirror the pressure into the halo."""
    size = np.array([800.0, 1400.0, 1800.0])
    cell, thickness, reach = size[2] / (side - 1), 250.0, 4
    shape = tuple(round(length / cell) + 1 for length in size)
    grid = Grid(shape=shape, extent=tuple(size), origin=(-400.0, -1400.0, -900.0), dtype=np.float32)
    dt = 0.8 * 2 / (3500 * np.sqrt(3 * 2048 / 315) / cell)
    index = np.meshgrid(*map(np.arange, shape), indexing="ij", sparse=True)
    height = index[1] * cell - 1400
    speed = np.where(height < -950, 3500.0, np.where(height < -650, 2400.0, 1500.0))
    walls = [(np.minimum(k, cells - 1 - k) + 0.5) * cell for k, cells in zip(index, shape, strict=True)]
    courant_squared, loss = (Function(name=name, grid=grid) for name in ("courant_squared", "loss"))
    courant_squared.data[:] = np.broadcast_to((speed * dt) ** 2, shape)
    loss.data[:] = 6 * dt * speed / thickness * sum(np.maximum(1 - wall / thickness, 0) ** 2 for wall in walls)
    p = TimeFunction(name="p", grid=grid, time_order=2, space_order=2 * reach, save=devito.Buffer(copies + 1))
    source = SparseTimeFunction(name="source", grid=grid, npoint=1, nt=steps + 2, coordinates=[[0, -400, 0]])
    phase = np.pi * (12 * dt * np.arange(-1, steps + 1) - 1.2)
    source.data[:, 0] = (1 - 2 * phase**2) * np.exp(-(phase**2)) / cell**3
    places = [[0, -400, 100 * k] for k in range(1, 7)]
    receivers = SparseTimeFunction(name="receivers", grid=grid, npoint=len(places), nt=steps + 2, coordinates=places)

    def start() -> None:
        p.data_with_halo[:] = 0

    def layer(axis: int, place: int) -> Any:
        return p[(grid.stepping_dim + 1, *(place if k == axis else other for k, other in enumerate(grid.dimensions)))]

    updates = [
        Eq(p.forward, (2 * p - (1 - loss) * p.backward + courant_squared * p.laplace) / (1 + loss)),
        source.inject(field=p.forward, expr=source * courant_squared / (1 + loss)),
    ]
    for axis, cells in enumerate(shape):
        updates += [Eq(layer(axis, -1 - k), -layer(axis, k)) for k in range(reach)]
        updates += [Eq(layer(axis, cells + k), -layer(axis, cells - 1 - k)) for k in range(reach)]
    return [*updates, receivers.interpolate(expr=p)], start, lambda steps: p.data[(steps + 1) % (copies + 1)]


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
    values = np.asarray(result(steps), dtype=np.float64)
    found = {"energy": float(np.sum(values**2)), "peak": float(np.max(np.abs(values))), "version": devito.__version__}
    return min(runs, key=lambda run: run["seconds"]) | found


def main() -> None:
    if not ENVIRONMENT.keys() <= os.environ.keys():
        os.execve(sys.executable, sys.orig_argv, ENVIRONMENT | dict(os.environ))
    model = {"sound": sound, "long_waves": long_waves, "elastic": elastic, "acoustic": acoustic}[sys.argv[1]]
    side, steps = map(int, sys.argv[2:])
    devito.configuration["language"] = "openmp"
    devito.configuration["log-level"] = "ERROR"
    runs = [timed(model(side, steps, copies), steps) | {"in_place": copies == 1} for copies in (1, 2)]
    print(json.dumps(min(runs, key=lambda run: run["seconds"])))


if __name__ == "__main__":
    main()
