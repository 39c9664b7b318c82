#!/usr/bin/env python3
"""Draws docs/performance.svg from the first table of docs/performance.md. It needs matplotlib."""

from pathlib import Path

from compare import NAMES
from matplotlib import pyplot

DOCS = Path(__file__).resolve().parents[2] / "docs"


def speedups(page: str) -> list[float]:
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in page.splitlines()]
    column = next(row for row in rows if "ratio" in row).index("ratio")
    return [float(next(row for row in rows if row[0] == name)[column].strip("*×")) for name in NAMES]


def main() -> None:
    pyplot.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "weft"})
    figure, axes = pyplot.subplots(figsize=(7, 3), layout="constrained")
    axes.bar_label(axes.barh(NAMES, speedups((DOCS / "performance.md").read_text())), fmt="%.1f×", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_xlabel("steps in the time of one step of the faster of PyTorch and JAX")
    figure.savefig(DOCS / "performance.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
