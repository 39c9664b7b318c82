#!/usr/bin/env python3
"""Checks that each floor includes only those below it, and that the public headers include nothing foreign."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

FLOORS = ["core/tensor", "core/graph", "core/kernel", "core/plan", "core/runtime", "ops", "backends", "autograd", "io", "nn"]
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)[">]', re.MULTILINE)
STANDARD_HEADER = re.compile(r"[a-z_]+")


def includes(path: Path) -> list[str]:
    return [match[2] for match in INCLUDE.finditer(path.read_text())]


def floor_of(name: str) -> int:
    """The files directly in core/ lie under every floor, and the umbrella above them."""
    if name == "weft.h":
        return len(FLOORS)
    return next((k for k, floor in enumerate(FLOORS) if name.startswith(floor + "/")), -1)


def sources(root: Path, folder: str) -> list[Path]:
    return sorted(path for path in (root / folder).rglob("*") if path.suffix in (".h", ".cc"))


def public_headers(root: Path) -> set[str]:
    found, pending = set[str](), ["weft.h"]
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            pending += [header.removeprefix("weft/") for header in includes(root / name) if header.startswith("weft/")]
    return found


def faults(root: Path) -> Iterator[str]:
    for folder in sorted({floor.split("/")[0] for floor in FLOORS}):
        for path in sources(root, folder):
            name = path.relative_to(root).as_posix()
            for header in includes(path):
                if ".." in header or (header.startswith("weft/") and floor_of(header[5:]) > floor_of(name)):
                    yield f"{name} includes {header}, which is on a higher floor"
    public = public_headers(root)
    for name in sorted(public):
        for header in includes(root / name):
            if not header.startswith("weft/") and not STANDARD_HEADER.fullmatch(header):
                yield f"{name} is public, and includes the foreign header {header}"
    for path in sources(root, "examples"):
        for header in includes(path):
            if header.startswith("weft/") and header[5:] not in public:
                yield f"{path.relative_to(root)} includes {header}, which is not public"


def main() -> int:
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2]
    found = list(faults(root))
    for fault in found:
        print(fault)
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
