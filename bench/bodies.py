"""The signed distance from every cell to a surface of a million triangles."""

import math
import struct
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Bench, Row

Point = tuple[float, float, float]
SIDE = 256
RINGS, SECTORS = 500, 1002


def sphere(ring: int, sector: int) -> Point:
    """The hardest of smooth bodies: from its middle, all triangles are about as near."""
    polar, around = math.pi * ring / RINGS, 2 * math.pi * sector / SECTORS
    across = 0.5 * math.sin(polar) if ring % RINGS else 0
    return across * math.cos(around), across * math.sin(around), 0.5 * math.cos(polar)


def torus(ring: int, sector: int) -> Point:
    tube, around = 2 * math.pi * (ring % RINGS) / RINGS, 2 * math.pi * sector / SECTORS
    across = 0.5 + 0.2 * math.cos(tube)
    return across * math.cos(around), across * math.sin(around), 0.2 * math.sin(tube)


def write_stl(path: Path, shape: Callable[[int, int], Point]) -> None:
    points = [[shape(ring, sector % SECTORS) for sector in range(SECTORS + 1)] for ring in range(RINGS + 1)]
    record = struct.Struct("<12x9f2x")
    with path.open("wb") as file:
        file.write(struct.pack("<80xI", 2 * RINGS * SECTORS))
        for upper, lower in zip(points, points[1:], strict=False):
            for k in range(SECTORS):
                file.write(record.pack(*upper[k], *lower[k], *lower[k + 1]))
                file.write(record.pack(*upper[k], *lower[k + 1], *upper[k + 1]))


def row(bench: Bench, shape: Callable[[int, int], Point]) -> Row:
    """Times the whole command, once a first run on a few cells has built the program."""
    path = bench.scratch / "body.stl"
    write_stl(path, shape)
    bench.koshi("bench/models/body.koshi", repeats=1, n=8, path=path)
    since = time.perf_counter()
    run = bench.koshi("bench/models/body.koshi", repeats=1, n=SIDE, path=path)
    work = f"distances from {SIDE}³ cells to a {shape.__name__} of a million triangles"
    return Row(work, time.perf_counter() - since, "s", note=f"volume {run['report']['volume']:.4f}")


def rows(bench: Bench) -> Iterator[Row]:
    return (row(bench, shape) for shape in (sphere, torus))
