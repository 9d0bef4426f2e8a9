"""Each example's untuned schedules against the best that `koshi tune` finds."""

import re
import shutil
from collections.abc import Iterator

from measure import KOSHI, ROOT, Bench, Row, output_of

USUAL_BUDGET = 25.0
RESULT = r"^(\w+): (.*)\n  (\S+) ([MG])(.*), against (\S+) ([MG])"
PREFIXES = {"M": 1, "G": 1000}


def rows(bench: Bench) -> Iterator[Row]:
    for model in sorted((ROOT / "dsl/examples").glob("*.koshi")):
        if not re.search(r"^run\b", model.read_text(), re.MULTILINE):
            continue
        said = output_of(KOSHI, "tune", model, "--device", bench.device, "--budget", bench.tuning or USUAL_BUDGET)
        shutil.rmtree(bench.scratch / "koshi/tuned")  # or other groups would run this model tuned
        for part, schedule, tuned, prefix, unit, untuned, untuned_prefix in re.findall(RESULT, said, re.MULTILINE):
            rate = float(untuned) * PREFIXES[untuned_prefix] / PREFIXES[prefix]
            yield Row(f"{model.stem}: {part}", rate, prefix + unit, "tuned", float(tuned), schedule)
