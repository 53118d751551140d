"""Predicted curves against measured ratios: `python -m benchmarks.plot DIR >FILE.svg`."""

import html
import sys
from pathlib import Path

from benchmarks.curves import measured
from benchmarks.trials import THRESHOLD, Result, load

_COLUMNS, _WIDTH, _HEIGHT, _TOP = 5, 180, 135, 30
_STYLE = (
    "text{font:11px sans-serif;fill:#333}.axis{stroke:#999;fill:none}circle{fill:#d9480f}"
    ".curve{stroke:#1c64c8;stroke-width:2;fill:none}.mark{stroke:#2b8a3e;stroke-dasharray:3}"
)


def _panel(result: Result, index: int) -> str:
    predicted = result["answer"]["curve"]
    first, advised = round(1000 * predicted[0]["limit_cores"]), result["ours"]["millicores"]
    last = 1.15 * max(advised, 2 * first)

    def x(millicores: float) -> float:
        return round(float(32 + 135 * (min(millicores, last) - first) / (last - first)), 1)

    def y(ratio: float) -> float:
        return round(108 - 88 * ratio, 1)

    curve = " ".join(
        f"{x(1000 * point['limit_cores'])},{y(point['throttle_ratio'])}" for point in predicted
    )
    dots = "".join(
        f'<circle cx="{x(point["millicores"])}" cy="{y(point["ratio"])}" r="3"/>'
        for point in measured(result)
        if first <= point["millicores"] <= last
    )
    row, column = divmod(index, _COLUMNS)
    return (
        f'<g transform="translate({column * _WIDTH},{_TOP + row * _HEIGHT})">'
        f'<text x="32" y="14">{html.escape(result["name"])}{"*" * result["held_out"]}</text>'
        f'<path class="axis" d="M32 20V108H167M32 {y(THRESHOLD)}H167"/>'
        '<text x="0" y="28">100%</text><text x="12" y="108">5%</text>'
        f'<text x="22" y="122">{first}m</text><text x="{x(advised) - 16}" y="122">{advised}m</text>'
        f'<path class="mark" d="M{x(advised)} 20V108"/>'
        f'<polyline class="curve" points="{curve}"/>{dots}</g>'
    )


def main() -> None:
    results = [r for r in load(Path(sys.argv[1])) if "ours" in r and r["answer"]["curve"]]
    size = f"{_COLUMNS * _WIDTH} {_TOP + -(-len(results) // _COLUMNS) * _HEIGHT}"
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}"><style>{_STYLE}</style>')
    print('<rect width="100%" height="100%" fill="white"/><text x="32" y="18">')
    print("Throttle ratio by limit. Blue: predicted. Orange: measured on a new seed.")
    print("Green: the advised limit. *: held out of tuning.</text>")
    print(*(_panel(result, index) for index, result in enumerate(results)), "</svg>", sep="\n")


if __name__ == "__main__":
    main()
