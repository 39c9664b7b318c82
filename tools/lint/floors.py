#!/usr/bin/env python3
"""Checks the rules of docs/architecture.md: floors, public headers, the size of folders, and who may name an op."""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

FLOORS = [
    "core/tensor",
    "core/graph",
    "core/kernel",
    "core/plan",
    "core/runtime",
    "ops",
    "backends",
    "autograd",
    "io",
    "nn",
]
INCLUDE = re.compile(r'^\s*#\s*include\s*(["<])([^">]+)[">]', re.MULTILINE)
STANDARD_HEADER = re.compile(r"[a-z_]+")
SIGNATURE = re.compile(r"^\| `(\w+)\(", re.MULTILINE)
NAME_COMPARISON = re.compile(r'\bop\.name\(\)(\s*[=!]=\s*"|\.(starts|ends)_with)|"\s*[=!]=\s*[\w.>-]*op\.name\(\)')
MOST_SOURCES = 16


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


def library_faults(root: Path) -> Iterator[str]:
    paths = [path for folder in sorted({floor.split("/")[0] for floor in FLOORS}) for path in sources(root, folder)]
    ops = SIGNATURE.findall((root / "docs/ops.md").read_text())
    for path in paths:
        name, text = path.relative_to(root).as_posix(), path.read_text()
        for header in includes(path):
            if ".." in header or (header.startswith("weft/") and floor_of(header[5:]) > floor_of(name)):
                yield f"{name} includes {header}, which is on a higher floor"
        if NAME_COMPARISON.search(text):
            yield f"{name} compares an op's name with a string; ask for its type or a trait"
        if floor_of(name) >= FLOORS.index("core/graph") and name.startswith("core/"):
            code = re.sub(r"//.*", "", text)
            yield from (f"{name} names the op {op}" for op in ops if re.search(rf'"{op}(\(|"[,)])', code))
    for folder, count in Counter(stem.parent for stem in {path.with_suffix("") for path in paths}).items():
        if count > MOST_SOURCES:
            yield f"{folder.relative_to(root)} holds {count} sources, and may hold {MOST_SOURCES}"


def faults(root: Path) -> Iterator[str]:
    yield from library_faults(root)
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
