"""lbmpy_model.py SIDE STEPS: the vortex of d3q19.koshi in lbmpy, with the best of its streaming patterns and stores."""

import json
import math
import os
import sys
import time
from dataclasses import replace
from typing import Any

import lbmpy
import numpy as np
import pystencils
from lbmpy.advanced_streaming import LBMPeriodicityHandling, get_timesteps, is_inplace
from lbmpy.macroscopic_value_kernels import macroscopic_values_getter, macroscopic_values_setter

LATTICE_SPEED = 20.0
VISCOSITY = 0.01
STENCIL = lbmpy.LBStencil(lbmpy.Stencil.D3Q19)
VARIANTS = ("pull", False), ("pull", True), ("aa", False), ("esotwist", False)  # a pattern, and non-temporal stores
REPEATS = 3


def vortex(side: int) -> tuple[Any, Any]:
    """Its density and velocity, in the lattice's units."""
    centres = (np.arange(side) + 0.5) * 2 * math.pi / side
    x, y, z = np.meshgrid(centres, centres, centres, indexing="ij")
    pressure = (np.cos(2 * x) + np.cos(2 * y)) * (np.cos(2 * z) + 2) / 16
    velocity = np.stack([np.sin(x) * np.cos(y) * np.cos(z), -np.cos(x) * np.sin(y) * np.cos(z), 0 * x], axis=-1)
    return 1 + 3 * pressure / LATTICE_SPEED**2, velocity / LATTICE_SPEED


def in_vectors(streaming_stores: bool) -> Any:
    config = pystencils.CreateKernelConfig(target=pystencils.Target.CurrentCPU, default_dtype="float32")
    config.cpu.openmp.enable = True
    config.cpu.openmp.num_threads = len(os.sched_getaffinity(0))
    config.cpu.vectorize.enable = config.cpu.vectorize.assume_inner_stride_one = True
    config.cpu.vectorize.assume_aligned = True
    config.cpu.vectorize.use_nontemporal_stores = streaming_stores
    return config


class Flow:
    def __init__(self, side: int, pattern: str, streaming_stores: bool) -> None:
        self.side, self.pattern, self.phases = side, pattern, get_timesteps(pattern)
        self.data = pystencils.create_data_handling((side,) * 3, periodicity=True)
        self.f, self.density, self.velocity = self.array("f", STENCIL.Q), self.array("rho", 1), self.array("u", 3)
        following = None if is_inplace(pattern) else self.array("following", STENCIL.Q)
        tau = 0.5 + 3 * VISCOSITY / (LATTICE_SPEED * 2 * math.pi / side)
        model = lbmpy.LBMConfig(
            STENCIL, lbmpy.Method.SRT, relaxation_rate=1 / tau, compressible=True, streaming_pattern=pattern
        )
        tuning = lbmpy.LBMOptimisation(cse_global=True, symbolic_field=self.f, symbolic_temporary_field=following)
        self.kernels = [
            lbmpy.create_lb_function(
                lbm_config=replace(model, timestep=phase), lbm_optimisation=tuning, config=in_vectors(streaming_stores)
            )
            for phase in self.phases
        ]
        self.wrap = LBMPeriodicityHandling(STENCIL, self.data, "f", streaming_pattern=pattern)
        self.setter = self.conversion(macroscopic_values_setter)
        self.getter = self.conversion(macroscopic_values_getter)

    def array(self, name: str, values: int) -> Any:
        field = self.data.add_array(name, values_per_cell=values, dtype=np.float32, layout="fzyx", alignment=64)
        self.data.fill(name, 0.0, ghost_layers=True)
        return field

    def conversion(self, assignments: Any) -> Any:
        values = self.density.center, self.velocity.center_vector, self.f
        code = assignments(
            self.kernels[0].method, *values, streaming_pattern=self.pattern, previous_timestep=self.phases[-1]
        )
        return pystencils.create_kernel(code, default_dtype="float32", ghost_layers=1).compile()

    def cells(self, name: str) -> Any:
        return self.data.cpu_arrays[name][1:-1, 1:-1, 1:-1]

    def timed(self, steps: int) -> dict[str, Any]:
        self.cells("rho")[:], self.cells("u")[:] = vortex(self.side)
        self.data.run_kernel(self.setter)
        start, wrapping = time.perf_counter(), 0.0
        for step in range(steps):
            before = time.perf_counter()
            self.wrap(self.phases[(step - 1) % len(self.phases)])
            wrapping += time.perf_counter() - before
            self.data.run_kernel(self.kernels[step % len(self.phases)])
            if not is_inplace(self.pattern):
                self.data.swap("f", "following")
        seconds = time.perf_counter() - start
        self.data.run_kernel(self.getter)
        energy = float(np.mean(np.sum((self.cells("u") * LATTICE_SPEED) ** 2, axis=-1), dtype=np.float64) / 2)
        return {"seconds": seconds, "wrapping": wrapping, "energy": energy, "version": lbmpy.__version__}


def main() -> None:
    side, steps = map(int, sys.argv[1:])
    if steps % 2:
        sys.exit("lbmpy_model.py: the patterns that work in place need an even number of steps")
    os.environ.setdefault("OMP_PROC_BIND", "true")
    runs = []
    for pattern, streaming_stores in VARIANTS:
        flow = Flow(side, pattern, streaming_stores)
        settings = pattern + (", non-temporal stores" if streaming_stores else "")
        runs += [flow.timed(steps) | {"settings": settings} for _ in range(REPEATS)]
    print(json.dumps(min(runs, key=lambda run: run["seconds"])))


if __name__ == "__main__":
    main()
