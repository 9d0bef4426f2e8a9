"""How the compiler's time and memory grow, on models made of copies of the two largest examples."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import KOSHI, REPEATS, ROOT, Bench, Row

EXAMPLES = ROOT / "dsl/examples"
COPIES = (1, 2, 5, 10)
DECLARED = r"\b(?:const|param|let|field|fn|stencil|material|tally) (\w+)"


def text_of(*names: str) -> str:
    text = "".join((EXAMPLES / name).read_text() for name in names)
    return re.sub(r'#.*|import "\./.*', "", text).replace('"data/', f'"{EXAMPLES}/data/')


def take_block(head: str, text: str) -> tuple[str, str]:
    """The text without that block, and the block's body."""
    before, body, after = re.split(rf"(?ms)^{head} \{{((?:[^\n]*(?=\}})|.*?^))\}}", text)
    return before + after, body


def copied(text: str, run: str, once: str, count: int) -> str:
    """Each copy has its own names and outputs, and its number for COPY. `once` goes with the first."""
    names = "|".join(set(re.findall(DECLARED, text + run)))

    def copy(part: str, k: int) -> str:
        part = re.sub(r'(plot|write|record)\("', rf'\1("copy{k}_', part).replace("COPY", str(k))
        return re.sub(
            rf'"[^"]*"|(?<!\w)(?<!\w\.)({names})\b', lambda name: name[0] + (f"_{k}" if name[1] else ""), part
        )

    runs = "".join(copy(run, k) for k in range(count))
    return "".join(copy(text, k) for k in range(count)) + copy(once, 0) + f"\nrun {{{runs}}}\n"


def tsunamis(count: int) -> str:
    """Each has its own fields and stencil, and its fault in another place."""
    text, run = take_block("run", text_of("tsunami.koshi").replace("position)", "position + COPY / 10)"))
    text, grid = take_block("grid", text)
    return copied(text, run, f"grid {{{grid}}}", count)


def cores(count: int) -> str:
    """Each has its own materials, table of pins, radius and tally, and a slab of the one geometry."""
    text, run = take_block("run", text_of("c5g7_core.koshi", "c5g7.koshi").replace("0.54", "0.54 - COPY / 1000"))
    once = ""
    for head in ("grid", "source start", "geometry"):
        text, body = take_block(head, text)
        once += f"{head} {{{body}}}\n"
    once, fill = once.removesuffix("}\n").split("fill = ")
    slabs = "".join(f"z < {6 * k} ? filling_{k} : " for k in range(1, count))
    return copied(f"{text}let filling = {fill}", run, f"{once}fill = {slabs}filling }}", count)


def cost_of_build(model: Path) -> tuple[float, float]:
    """Seconds of CPU time, and megabytes at the peak."""
    words = (KOSHI, "build", model, "--portable", "--target=gpu", "-o", model.with_suffix(""))
    _, status, usage = os.wait4(os.posix_spawn(KOSHI, words, os.environ), 0)
    if status:
        sys.exit(f"bench: {model.name} does not build")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def rows(bench: Bench) -> Iterator[Row]:
    for make in (tsunamis, cores):
        for count in COPIES:
            model = bench.scratch / f"{make.__name__}{count}.koshi"
            model.write_text(make(count))
            seconds, megabytes = min(cost_of_build(model) for _ in range(2 * REPEATS))
            note = f"{model.stat().st_size / 1000:.0f} kB of source; {megabytes:.0f} MB at the peak"
            yield Row(f"koshi build, {make.__name__}: {count}", seconds, "s of CPU", note=note)
