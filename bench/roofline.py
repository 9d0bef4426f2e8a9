"""Draws each row's operations a second against its operations a byte, under the device's two limits, as SVG."""

import math
from html import escape
from pathlib import Path

from measure import Bench, Cost, Row

WIDTH, HEIGHT, LEFT, BOTTOM, MARGIN, LINE = 760, 440, 70, 50, 40, 14
INTENSITIES = (0.5, 128.0)  # the ends of the horizontal axis


class Chart:
    def __init__(self, peak: float) -> None:
        self.rates = (peak / 32, peak * 1.5)
        self.marks: list[str] = []
        self.points: list[tuple[float, float]] = []

    def place(self, intensity: float, rate: float) -> tuple[float, float]:
        across, up = (
            math.log(v / low, high / low) for v, (low, high) in ((intensity, INTENSITIES), (rate, self.rates))
        )
        return round(LEFT + across * (WIDTH - LEFT - MARGIN), 1), round((HEIGHT - BOTTOM) * (1 - up) + MARGIN * up, 1)

    def line(self, colour: str, width: int, *points: tuple[float, float]) -> None:
        places = " ".join("{},{}".format(*self.place(*point)) for point in points)
        self.marks.append(f'<polyline points="{places}" fill="none" stroke="{colour}" stroke-width="{width}"/>')

    def text(self, x: float, y: float, words: str, anchor: str = "middle") -> None:
        self.marks.append(f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>')

    def axes(self) -> None:
        for power in range(math.ceil(math.log2(INTENSITIES[0])), int(math.log2(INTENSITIES[1])) + 1):
            self.line("#ddd", 1, (2**power, self.rates[0]), (2**power, self.rates[1]))
            self.text(self.place(2**power, self.rates[0])[0], HEIGHT - BOTTOM + 16, f"{2**power:g}")
        for rate in (digit * 10**power for power in range(6) for digit in (1, 2, 5)):
            if self.rates[0] <= rate <= self.rates[1]:
                self.line("#ddd", 1, (INTENSITIES[0], rate), (INTENSITIES[1], rate))
                self.text(LEFT - 6, self.place(1, rate)[1] + 4, f"{rate:,}", "end")
        self.text(WIDTH / 2, HEIGHT - 12, "operations a byte of memory traffic")
        self.text(8, MARGIN - 12, "billions of operations a second", "start")

    def point(self, cost: Cost, rate: float) -> None:
        x, y = self.place(min(cost.operations / cost.size, INTENSITIES[1]), rate * cost.operations)
        self.marks.append(f'<circle cx="{x}" cy="{y}" r="4" fill="#c4401f"/>')
        crowding = sum(abs(x - other_x) < 60 and abs(y - other_y) < LINE for other_x, other_y in self.points)
        self.points.append((x, y))
        self.text(x + 8, y + 5 - LINE * crowding, cost.label, "start")


def draw(bench: Bench, rows: list[Row], path: Path) -> None:
    peak, bandwidth = bench.operation_rate, bench.copy_bandwidth
    chart = Chart(peak)
    chart.axes()
    start = max(INTENSITIES[0], chart.rates[0] / bandwidth)
    chart.line("#1f4e79", 2, (start, start * bandwidth), (peak / bandwidth, peak), (INTENSITIES[1], peak))
    chart.text(WIDTH - MARGIN, MARGIN - 12, bench.description.split(" (")[0], "end")
    for cost, rate in {row.cost: row.koshi for row in rows if row.cost and row.cost.label}.items():
        chart.point(cost, rate)
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif" font-size="13">'
    path.write_text("\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *chart.marks, "</svg>\n"]))
