"""The headline: each shape of join beside DuckDB and Polars, and the chart of it."""

import os
import re
import shlex
from html import escape
from pathlib import Path
from statistics import geometric_mean

from data import FOLDER
from measure import PEERS, heading, output_of, row, timed
from shapes import SHAPES, Shape

CHART = FOLDER / "speed.svg"
TWO_CORES = "POLARS_MAX_THREADS=2 taskset --cpu-list 0,1"


def by_flags(shape: Shape, scale: int, output: Path) -> str:
    return f"mrjoin run --threads 2 {shape.left.path(scale)} {shape.right.path(scale)} {shape.flags()} -o {output}"


def by_sql(shape: Shape, scale: int, output: Path) -> str:
    sql = shape.sql(f"'{shape.left.path(scale)}'", f"'{shape.right.path(scale)}'").replace(" anti ", " left anti ")
    return f"mrjoin run --threads 2 --header -e {shlex.quote(sql)} -o {output}"


def measure(name: str, scale: int, repeats: int) -> float:
    """Prints the shape's line, and returns the faster peer's time over that of our flags."""
    shape = SHAPES[name]
    file, arguments = FOLDER / f"joined{shape.output}", f"{shlex.quote(name)} {scale}"
    commands = {
        "flags": by_flags(shape, scale, file),
        "SQL": by_sql(shape, scale, file),
        "DuckDB": f"{PEERS} shape duckdb {arguments} {file}",
        "Polars": f"{PEERS} shape polars {arguments} {file}",
    }
    commands = {program: f"{TWO_CORES} {command}" for program, command in commands.items()}
    digests, sizes, seconds = {}, {}, {}
    for program, command in commands.items():
        # Back to back, since a run is slowed by the memory that another program has just freed.
        seconds[program] = min(timed(command, file).seconds for _ in range(repeats))
        digests[program], sizes[program] = output_of(f"{PEERS} digest {file}"), file.stat().st_size
    if len(set(digests.values())) > 1:
        raise SystemExit(f"the programs give different rows for {name}: {digests}")
    peer = min("DuckDB", "Polars", key=seconds.__getitem__)
    ratios = [f"{seconds[peer] / seconds[ours]:.2f}" for ours in ("flags", "SQL")]
    row(name, *(f"{time:.2f}" for time in seconds.values()), *ratios, f"{sizes['flags'] / sizes[peer]:.2f}")
    return seconds[peer] / seconds["flags"]


def suite(scale: int, repeats: int) -> None:
    """The variable SHAPES, a regular expression, picks some."""
    columns = "Join", "Flags s", "SQL s", "DuckDB s", "Polars s", "Ratio, flags", "Ratio, SQL", "Output size"
    heading(f"CSV files, two threads, scale factor {scale}", *columns)
    ratios = {name: measure(name, scale, repeats) for name in SHAPES if re.search(os.getenv("SHAPES", ""), name)}
    row("Geometric mean", "", "", "", "", f"{geometric_mean(ratios.values()):.2f}", "", "")
    CHART.write_text(chart(ratios))
    print(f"\nThe chart is {CHART}.")


def chart(ratios: dict[str, float]) -> str:
    left, top, pitch, width = 230, 44, 22, 720
    unit, bottom = (width - left - 50) / max(1.0, *ratios.values()), top + pitch * len(ratios)
    parts = [
        (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 30}" width="{width}"'
            ' font-family="sans-serif" font-size="13" fill="#222">'
        ),
        '<rect width="100%" height="100%" fill="white"/>',
        (
            '<text x="12" y="24" font-size="15" font-weight="bold">'
            "mrjoin run: times as fast as the faster of DuckDB and Polars, on two cores</text>"
        ),
    ]
    for index, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        y = top + pitch * index
        parts += [
            f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="{left}" y="{y}" width="{ratio * unit:.0f}" height="17" fill="#4a86c5"/>',
            f'<text x="{left + ratio * unit + 6:.0f}" y="{y + 13}">{ratio:.1f}</text>',
        ]
    parts += [
        f'<path d="M{left + unit:.0f} {top - 4}V{bottom + 4}" stroke="#222" stroke-dasharray="3"/>',
        f'<text x="{left + unit:.0f}" y="{bottom + 19}" text-anchor="middle">the peer</text>',
    ]
    return "\n".join([*parts, "</svg>\n"])
