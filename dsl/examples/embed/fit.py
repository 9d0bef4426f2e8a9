"""Finds the diffusivity with which plate.koshi turns one temperature field into another."""

from pathlib import Path

import numpy as np
from koshi_model import Array, Model

DURATION = 0.05
STEPS = 500
TRUE_KAPPA = 0.7


def exact_temperature(shape: tuple[int, ...], time: float) -> Array:
    """Stands for measurements: one mode of the insulated plate, which decays at a known rate."""
    ny, nx = shape
    y, x = np.meshgrid((np.arange(ny) + 0.5) / ny, 1.5 * (np.arange(nx) + 0.5) / nx, indexing="ij")
    kx, ky = np.pi / 1.5, np.pi
    temperature: Array = np.cos(kx * x) * np.cos(ky * y) * np.exp(-TRUE_KAPPA * (kx**2 + ky**2) * time)
    return temperature


def fit_kappa(plate: Model, before: Array, after: Array) -> float:
    """Bisects: with too small a kappa, the plate keeps more of its contrast than it should."""
    low, high = 0.0, 2.0
    plate.put("dt", DURATION / STEPS)
    while high - low > 1e-4:
        kappa = (low + high) / 2
        plate.put("kappa", kappa)
        plate.put("T", before)
        plate.advance("conduct", STEPS)
        low, high = (kappa, high) if np.sum((plate.field("T") - after) * before) > 0 else (low, kappa)
    return (low + high) / 2


def main() -> None:
    plate = Model(Path(__file__).parent / "build/plate/libplate.so")
    plate.set("cells", "[48, 32]")
    kappa = fit_kappa(plate, exact_temperature(plate.shape, 0), exact_temperature(plate.shape, DURATION))
    print(f"kappa = {kappa:.2f}")


if __name__ == "__main__":
    main()
