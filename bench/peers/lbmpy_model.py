"""lbmpy_model.py SIDE STEPS: the vortex of d3q19.koshi in lbmpy, with the better of its two kinds of store."""

import json
import math
import os
import sys
import time
from typing import Any

import lbmpy
import numpy as np
import pystencils
from lbmpy.scenarios import create_fully_periodic_flow

LATTICE_SPEED = 20.0
VISCOSITY = 0.01


def vortex(side: int) -> Any:
    centres = (np.arange(side) + 0.5) * 2 * math.pi / side
    x, y, z = np.meshgrid(centres, centres, centres, indexing="ij")
    return np.stack([np.sin(x) * np.cos(y) * np.cos(z), -np.cos(x) * np.sin(y) * np.cos(z), 0 * x], axis=-1)


def timed(side: int, steps: int, streaming_stores: bool) -> dict[str, Any]:
    tau = 0.5 + 3 * VISCOSITY / (LATTICE_SPEED * 2 * math.pi / side)
    stencil = lbmpy.LBStencil(lbmpy.Stencil.D3Q19)
    method = lbmpy.LBMConfig(stencil=stencil, method=lbmpy.Method.SRT, relaxation_rate=1 / tau, compressible=True)
    kernel = pystencils.CreateKernelConfig(target=pystencils.Target.CurrentCPU, default_dtype="float32")
    kernel.cpu.openmp.enable = True
    kernel.cpu.openmp.num_threads = len(os.sched_getaffinity(0))
    kernel.cpu.vectorize.enable = kernel.cpu.vectorize.assume_inner_stride_one = True
    kernel.cpu.vectorize.assume_aligned = True
    kernel.cpu.vectorize.use_nontemporal_stores = streaming_stores
    flow = create_fully_periodic_flow(
        (vortex(side) / LATTICE_SPEED).astype(np.float32),
        lbm_config=method,
        lbm_optimisation=lbmpy.LBMOptimisation(field_layout="fzyx", cse_global=True),
        config=kernel,
        alignment_if_vectorized=64,
    )
    loop = flow.get_time_loop()
    loop.pre_run()
    start = time.perf_counter()
    loop.run(steps)
    seconds = time.perf_counter() - start
    energy = float(np.mean(np.sum((flow.velocity[:, :, :, :] * LATTICE_SPEED) ** 2, axis=-1)) / 2)
    return {"seconds": seconds, "energy": energy, "version": lbmpy.__version__}


def main() -> None:
    side, steps = map(int, sys.argv[1:])
    runs = [timed(side, steps, streaming_stores) for streaming_stores in (False, True)]
    print(json.dumps(min(runs, key=lambda run: run["seconds"])))


if __name__ == "__main__":
    main()
