"""The ART sweep, against the plain schedule: a ray a work-item, with atomic deposits."""

from collections.abc import Iterator

from measure import Bench, Json, Row, check_agreement

ART = "bench/models/art.koshi"
DIRECTIONS = 768
BYTES_A_CELL = 6 * 4 + 3 * 2 * 8  # a bundle reads six values, and adds to three sums


def rate(run: Json) -> float:
    return float(run["work"]["crossings"] / run["seconds"]["compute"] / 1e9)


def rows(bench: Bench) -> Iterator[Row]:
    for side in (128, 256) if bench.on_gpu else (64,):
        title = f"ART, {side} x {side} x {side}, Nside 8, 3 bands"
        ours = bench.koshi(ART, n=side, nside=8)
        plain = bench.koshi(ART, "--schedule=plain", n=side, nside=8, repeats=1)
        check_agreement(title, ours["report"]["mean"][0], plain["report"]["mean"][0], 0)
        directions = int(ours["schedule"].rpartition("=")[2])
        size = BYTES_A_CELL * DIRECTIONS / directions * side**3 / ours["work"]["crossings"]
        cost = bench.cost(ours, "ART" if side < 256 else "", size)
        yield Row(title, rate(ours), "G crossings/s", "--schedule plain", rate(plain), ours["schedule"], cost)
