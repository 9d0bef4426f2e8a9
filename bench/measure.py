"""Runs Koshi and its peers. Every figure is the best of a few runs."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
KOSHI = ROOT / "build/koshi"
PEERS = ROOT / "bench/peers"
REPEATS = 3

Json = dict[str, Any]


@dataclass(frozen=True)
class Cost:
    """Of a cell's step or a crossing, as `koshi explain` counts it."""

    label: str  # on the roofline chart
    size: float  # bytes to and from memory
    operations: float


@dataclass
class Row:
    work: str
    koshi: float
    unit: str
    peer_name: str = ""
    peer: float | None = None
    note: str = ""
    cost: Cost | None = None


def output_of(*words: object) -> str:
    done = subprocess.run([str(word) for word in words], cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"bench: {words[0]} failed:\n{done.stderr}")
    return done.stdout


def json_from(*words: object) -> Json:
    result: Json = json.loads(output_of(*words))
    return result


def cell_rate(run: Json) -> float:
    return float(run["work"]["cell_updates"] / run["seconds"]["compute"] / 1e9)


def check_agreement(work: str, ours: float, theirs: float, tolerance: float) -> None:
    if not math.isclose(ours, theirs, rel_tol=tolerance):
        sys.exit(f"bench: {work}: Koshi gives {ours}, but the peer gives {theirs}")


class Bench:
    def __init__(self, scratch: Path, device: str | None, arrays: bool, tuning: float) -> None:
        listed = output_of(KOSHI, "devices").splitlines()
        chosen = [line for line in listed if (line.split()[0] == device if device else "[default]" in line)]
        if not chosen:
            sys.exit(f"bench: there is no device {device}")
        self.device, kind, self.description = chosen[0].removesuffix("[default]").strip().split(maxsplit=2)
        self.on_gpu = kind == "gpu"
        self.scratch = scratch
        self.arrays = arrays and self.on_gpu
        self.tuning = tuning
        os.environ["XDG_STATE_HOME"] = str(scratch)  # so that the user's own tunings play no part

    def koshi(self, model: str, *flags: str, repeats: int = REPEATS, **settings: object) -> Json:
        """The JSON of the fastest run."""
        sets = [f"--set={name}={value}" for name, value in settings.items()]
        if self.tuning and not flags:
            output_of(KOSHI, "tune", model, "--device", self.device, "--budget", self.tuning, *sets)
        words = [KOSHI, "run", model, "--json", "--device", self.device, "-o", self.scratch / "out", *flags, *sets]
        runs = [json_from(*words) for _ in range(repeats)]
        return min(runs, key=lambda run: run["seconds"]["compute"]) | {"words": [model, *flags, *sets]}

    def cost(self, run: Json, label: str, size: float = 0) -> Cost:
        """Of the kernel that does most of that run's work. `size` is for one whose traffic `explain` does not count."""
        explained = output_of(KOSHI, "explain", *run["words"], "--device", self.device)
        kernels = re.findall(r"^\w+_(?:steps?|sweep) +(\d+) +(\S+) +(\d+)$", explained, re.MULTILINE)
        _, counted, operations = max(tuple(map(float, kernel)) for kernel in kernels)
        return Cost(label, size or counted, operations)

    def limit(self, cost: Cost) -> float:
        """The rate that the device's memory or its arithmetic would allow, in billions a second."""
        return min(self.copy_bandwidth / cost.size, self.operation_rate / cost.operations)

    def c_peer(self, name: str, *arguments: object) -> Json:
        """Builds peers/NAME.c once, and gives the JSON that it prints."""
        program = self.scratch / name
        if not program.exists():
            flags = ["-O3", "-march=native", "-fopenmp", "-DCL_TARGET_OPENCL_VERSION=120"]
            includes = ["-Iruntime", "-Iruntime/include"]
            libraries = ["build/libkoshi.a", "-lOpenCL", "-lm"]
            output_of("gcc", *flags, *includes, PEERS / f"{name}.c", *libraries, "-o", program)
        return json_from(program, *arguments)

    def cuda_peer(self, name: str, **macros: object) -> Json | None:
        """Builds and runs peers/cuda/NAME.cu, if the device is NVIDIA's and there is a compiler."""
        if "NVIDIA" not in self.description or not shutil.which("nvcc"):
            return None
        defines = [f"-D{macro}={value}" for macro, value in macros.items()]
        output_of("nvcc", "-O3", "-arch=native", *defines, PEERS / f"cuda/{name}.cu", "-o", self.scratch / name)
        return json_from(self.scratch / name)

    @cached_property
    def copy_bandwidth(self) -> float:
        """In GB/s, read and written."""
        copy = self.c_peer("kernels", self.device, "copy", 10, 1 << (28 if self.on_gpu else 26))
        return float(copy["bytes"] / copy["seconds"] / 1e9)

    @cached_property
    def operation_rate(self) -> float:
        """In billions of fused products a second."""
        timed = self.c_peer("kernels", self.device, "arithmetic", 4, 1 << (22 if self.on_gpu else 18))
        return float(timed["operations"] / timed["seconds"] / 1e9)

    def cpu_peer(self, name: str, *arguments: object) -> Json | None:
        """Runs peers/NAME.py, if there is a Python for it."""
        python = os.environ.get("PEERS_PYTHON")
        return json_from(python, PEERS / f"{name}.py", *arguments) if python and not self.on_gpu else None

    def python_peer(self, name: str, *arguments: object) -> Json:
        return json_from(sys.executable, PEERS / f"{name}.py", *arguments)
