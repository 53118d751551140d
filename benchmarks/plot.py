"""Predicted curves against measured ratios: `python -m benchmarks.plot RESULTS.json >FILE.svg`."""

import html
import json
import sys
from pathlib import Path

from benchmarks.scores import THRESHOLD, Result, measured

_COLUMNS, _WIDTH, _HEIGHT, _TOP = 5, 180, 135, 30
_STYLE = (
    "text{font:11px sans-serif;fill:#333}.axis{stroke:#999;fill:none}circle{fill:#d9480f}"
    ".curve{stroke:#1c64c8;stroke-width:2;fill:none}.mark{stroke:#2b8a3e;stroke-dasharray:3}"
)


def _panel(result: Result, index: int) -> str:
    first, advised = result["before"]["millicores"], result["ours"]["millicores"]
    last = 1.15 * max(advised, 2 * first)

    def x(millicores: float) -> float:
        return round(float(32 + 135 * (min(millicores, last) - first) / (last - first)), 1)

    def y(ratio: float) -> float:
        return round(108 - 88 * ratio, 1)

    curve = " ".join(
        f"{x(1000 * point['limit_cores'])},{y(point['throttle_ratio'])}"
        for point in result["curve"]
    )
    dots = "".join(
        f'<circle cx="{x(limit)}" cy="{y(ratio)}" r="3"/>'
        for limit, ratio in measured(result)
        if first <= limit <= last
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
    results = [result for result in json.loads(Path(sys.argv[1]).read_text()) if result["curve"]]
    results.sort(key=lambda result: (result["held_out"], result["name"]))
    size = f"{_COLUMNS * _WIDTH} {_TOP + -(-len(results) // _COLUMNS) * _HEIGHT}"
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {size}"><style>{_STYLE}</style>')
    print('<rect width="100%" height="100%" fill="white"/><text x="32" y="18">')
    print("Throttle ratio by limit. Blue: predicted. Orange: measured on a new seed.")
    print("Green: the advised limit. *: held out of tuning.</text>")
    print(*(_panel(result, index) for index, result in enumerate(results)), "</svg>", sep="\n")


if __name__ == "__main__":
    main()
