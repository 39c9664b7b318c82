#!/usr/bin/env python3
"""Writes docs/reference from the public headers. With --check, it only says whether those pages are current."""

import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

from headers import Entry, public_headers, read_header

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "docs/reference"
TITLES = {
    "core": "Tensors, graphs and Programs",
    "ops": "Ops",
    "autograd": "Derivatives, control flow and solvers",
    "nn": "Layers, optimizers and training",
    "io": "Files",
}
INTRODUCTION = """# Reference

`tools/docs/reference.py` writes these pages from the headers that `<weft/weft.h>` and `<weft/eigen.h>` include. The
lines of use come from the manual, the examples and the tests.

- All names are in the namespace `weft`.
- A negative axis counts from the end.
- An `Operand` is a Value, a Parameter, a Tensor, a size or a number. At least one operand of a call is a Value.
- Every function throws `weft::Error` if its arguments do not fit, and names them and your line. It does so at once, or
  for named sizes at the first run. An "error of the run" depends on the data: the Program throws it, and changes
  nothing.
"""
MAX_USE = 200
AMBIGUOUS = {"to_string", "min", "max"}
Sources = list[list[str]]


def compiled_texts() -> Sources:
    """The manual's code, the examples, and the tests: the best teachers first."""
    manual = [re.findall(r"```cpp\n([^`]*)", page.read_text()) for page in sorted(ROOT.glob("docs/*.md"))]
    folders = [sorted(ROOT.glob(f"{folder}/**/*.cc")) for folder in ("examples", "tests")]
    sources = [["\n".join(blocks) for blocks in manual], *([path.read_text() for path in paths] for paths in folders)]
    return [[re.sub(r"//.*", "", text) for text in texts] for texts in sources]


def call_at(text: str, start: int) -> str:
    depth = 0
    for end in range(start, min(start + MAX_USE, len(text))):
        depth += (text[end] in "({") - (text[end] in ")}")
        if depth == 0 and text[end] in ")}":
            return " ".join(text[start : end + 1].split())
    return ""


def use_of(name: str, namespace: str, sources: Sources) -> str:
    """A short call of a function, or a short definition of an object."""
    start = rf"(?<![\w:.>\"])({re.escape(namespace)})?{name}"
    use = re.compile(start + (r" [a-z_]+[({](?![)}]|[\w:]+&? \w)" if name[0].isupper() else r"(<\w+>)?\("))
    namesake = re.compile(rf"\w(?<!return)[>&]? {name}(\(| =)")
    for texts in sources:
        texts = [text for text in texts if name in text and (name[0].isupper() or not namesake.search(text))]
        calls = {call_at(text, found.start()) for text in texts for found in use.finditer(text)} - {""}
        # The shortest often leave out all that is worth seeing.
        if calls:
            return sorted(calls, key=lambda call: (len(call), call))[len(calls) // 4]
    return ""


def wrapped(line: str) -> list[str]:
    """Breaks only after commas."""
    glued = re.sub(r"(?<=[^, ]) ", "\0", line)
    return [
        part.replace("\0", " ")
        for part in textwrap.wrap(glued, 120, subsequent_indent=" " * 6, break_long_words=False, break_on_hyphens=False)
    ]


def section(entry: Entry, sources: Sources, shown: set[str], problems: list[str]) -> str:
    namespace = (entry.namespace + "::").removeprefix("weft::")
    names = [name for name in entry.names if not name.startswith("operator")]
    functions = [name for name in names if any(re.match(rf"(?! ).*\b{name}\(", line) for line in entry.declarations)]
    classes = [name for name in names if any(re.match(rf"  (explicit )?{name}\(", line) for line in entry.declarations)]
    uses = {name: use_of(name, namespace, sources) for name in functions + classes if namespace + name not in shown}
    # A search by name cannot tell the overloads of these apart.
    for name in sorted(set(functions) & AMBIGUOUS):
        declaration = next(line for line in entry.declarations if f" {name}(" in line)
        uses[name] = f"{name}({', '.join(re.findall(r'([a-z_]+)(?: = [^,]*)?[,)]', declaration.split('(', 1)[1]))})"
    shown.update(namespace + name for name in names)
    problems += [f"no test or example uses {namespace}{name}" for name in functions if uses.get(name) == ""]
    if functions and not entry.comment:
        problems.append(f"{namespace}{functions[0]} has no comment")
    lines = [part for line in entry.declarations for part in ([line] if "///" in line else wrapped(line))]
    parts = [
        "### " + ", ".join(f"`{namespace}{name}`" for name in names or entry.names),
        "\n".join(entry.comment),
        "\n".join(["```c++", *lines, "```"]),
        "Use: " + ", ".join(f"`{use}`" for use in uses.values() if use) if any(uses.values()) else "",
    ]
    return "\n\n".join(filter(None, parts))


def pages(problems: list[str]) -> dict[str, str]:
    sources = compiled_texts()
    shown: set[str] = set()
    parts: dict[str, list[str]] = defaultdict(list)
    names: dict[str, list[str]] = defaultdict(list)
    for header in public_headers(ROOT):
        page = header.split("/")[0] if header.split("/")[0] in TITLES else "core"
        summary, entries = read_header(ROOT / header)
        if entries:
            parts[page] += [
                f"## {header}",
                *filter(None, [summary]),
                *(section(e, sources, shown, problems) for e in entries),
            ]
            names[page] += [(e.namespace + "::").removeprefix("weft::") + name for e in entries for name in e.names]
    result = {f"{page}.md": "\n\n".join([f"# {title}", *parts[page]]) + "\n" for page, title in TITLES.items()}
    index = [INTRODUCTION]
    for page, title in TITLES.items():
        listed = sorted({name for name in names[page] if "operator" not in name}, key=lambda name: (name.lower(), name))
        index.append(
            f"## [{title}]({page}.md)\n\n" + textwrap.fill(", ".join(f"`{name}`" for name in listed), 120) + "\n"
        )
    return result | {"README.md": "\n".join(index)}


def main() -> None:
    problems: list[str] = []
    for name, text in pages(problems).items():
        path = FOLDER / name
        if "--check" not in sys.argv:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            problems.append(f"docs/reference/{name} is out of date: run tools/docs/reference.py")
    if problems:
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
