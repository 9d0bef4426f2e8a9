"""arrays.py torch|jax heat|tsunami STEPS SIZE...: a stencil as an array programmer writes it, on a periodic grid."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any

Fields = tuple[Any, ...]
Step = Callable[[Any, Fields], Fields]


def heat(xp: Any, fields: Fields) -> Fields:
    (u,) = fields
    neighbours = sum(xp.roll(u, 1, axis) + xp.roll(u, -1, axis) for axis in range(3))
    return (u + 0.1 * (neighbours - 6 * u),)


def tsunami(xp: Any, fields: Fields) -> Fields:
    """Cartesian, with no land, open sea or highest wave: less work than Koshi's model."""
    eta, east, north, depth = fields
    eta = eta - 0.1 * (east - xp.roll(east, 1, 1)) - 0.1 * (north - xp.roll(north, 1, 0))
    slopes = [(depth + xp.roll(depth, -1, axis)) * (xp.roll(eta, -1, axis) - eta) for axis in (1, 0)]
    return eta, east - 0.1 * slopes[0], north - 0.1 * slopes[1], depth


def with_torch(step: Step, count: int, shape: list[int], steps: int) -> Callable[[], None]:
    import torch

    start = tuple(torch.rand(shape, device="cuda") for _ in range(count))
    compiled = torch.compile(lambda fields: step(torch, fields), dynamic=False)

    def run() -> None:
        fields = start
        for _ in range(steps):
            fields = compiled(fields)
        torch.cuda.synchronize()

    return run


def with_jax(step: Step, count: int, shape: list[int], steps: int) -> Callable[[], None]:
    import jax

    start = tuple(jax.random.uniform(key, shape) for key in jax.random.split(jax.random.key(0), count))
    compiled = jax.jit(lambda first: jax.lax.fori_loop(0, steps, lambda _, now: step(jax.numpy, now), first, unroll=2))

    def run() -> None:
        jax.block_until_ready(compiled(start))

    return run


def main() -> None:
    framework, work, steps, *size = sys.argv[1:]
    step, count = (heat, 1) if work == "heat" else (tsunami, 4)
    shape = [int(cells) for cells in reversed(size)]
    run = (with_torch if framework == "torch" else with_jax)(step, count, shape, int(steps))
    seconds = []
    for _ in range(3):  # the first compiles
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"seconds": min(seconds)}))


if __name__ == "__main__":
    main()
