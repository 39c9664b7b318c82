"""Reads the public declarations, with their comments, out of headers that clang-format has laid out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

NOISE = re.compile(r'//.*|"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'')
TYPE = re.compile(r"(?:template <.*?> )?(class|struct|enum class) (?:\[\[\w+\]\] )?(\w+)[^;(]*\{")
# What only serves the library's own error messages, or the compiler.
PLAINER = [
    (r"(, )?Location \w+ = \{\}", ""),
    (r"const Located& ", "const Value& "),
    (r"^(inline|friend) |\[\[\w+\]\] ", ""),
]


@dataclass
class Entry:
    """Declarations that stand under one comment."""

    namespace: str
    comment: list[str]
    declarations: list[str] = field(default_factory=list)
    names: list[str] = field(default_factory=list)


def public_headers(root: Path) -> list[str]:
    """Those at the top of the tree, and all that they include."""
    found = sorted(path.name for path in root.glob("*.h"))
    for header in found:
        found += [
            name for name in re.findall(r'#include "weft/(.+)"', (root / header).read_text()) if name not in found
        ]
    return sorted(found)


def statements(lines: list[str]) -> Iterator[list[str]]:
    """Each comment line, blank line, label and whole declaration."""
    pending: list[str] = []
    depth = 0
    for line in lines:
        code = NOISE.sub("", line).strip()
        if not pending and (not code or re.fullmatch(r"#.*|\w+:|namespace.*\{|\}", code)):
            yield [line.strip()]
            continue
        pending.append(line)
        depth += sum(map(code.count, "({")) - sum(map(code.count, ")}"))
        is_constraint = code.startswith("requires requires") or (code == "}" and "requires requires" in pending[-3:][0])
        if depth == 0 and code.endswith((";", "}")) and not is_constraint:
            yield pending
            pending = []


def one_line(lines: list[str]) -> str:
    return " ".join(re.sub(r"\s*//.*", "", line).strip() for line in lines).replace("( ", "(")


def without_body(text: str) -> str:
    if not text.endswith("}"):
        return text
    depth = 0
    for place in range(len(text) - 1, -1, -1):
        depth += {"}": 1, "{": -1}.get(text[place], 0)
        if depth == 0:
            return re.sub(r"\) : \w+[({].*", ")", text[:place].rstrip()) + ";"
    return text


def shown(lines: list[str]) -> list[str]:
    """A declaration as a user needs it. Nothing if it is not for users."""
    text = one_line(lines)
    if (kind := TYPE.match(text)) and len(lines) > 1 and kind[1] != "enum class":
        start = next(k for k, line in enumerate(lines) if line.endswith("{")) + 1
        inside = members(lines[start:-1], kind[1] == "struct")
        return [re.sub(r" : .*detail::.*(?= \{)|\[\[\w+\]\] ", "", one_line(lines[:start])), *inside, "};"]
    if kind:
        return [line[len(lines[0]) - len(lines[0].lstrip()) :] for line in lines]
    text = re.sub(r"detail::Elements<(const )?std::byte>", r"\1Memory", without_body(text))
    if re.search(
        r"= (delete|default);|^(friend )?(class|struct) [\w:]+;|^static_assert| names_of\(|~\w+\(|\(.*detail::", text
    ):
        return []
    for pattern, replacement in PLAINER:
        text = re.sub(pattern, replacement, text)
    remark = re.search(r"///<.*", lines[-1])
    return [text + (f"  {remark[0]}" if remark else "")]


def members(lines: list[str], is_public: bool) -> list[str]:
    result: list[str] = []
    comment: list[str] = []
    for statement in statements(lines):
        first = statement[0].strip()
        if first in ("public:", "protected:", "private:") or "The rest is not public" in first:
            is_public = first in ("public:", "protected:")
        elif first.startswith("///"):
            comment.append(first)
        elif first and not first.startswith(("//", "#")):
            declaration = shown(statement) if is_public and "Not public API" not in " ".join(comment) else []
            result += [f"  {line}" for line in comment + declaration] if declaration else []
            comment = []
    return result


def name_of(declaration: str) -> str:
    text = re.sub(r"^template <.*?> (requires requires\(.*\} )?", "", declaration)
    text = re.sub(r"^requires ?\(.*?>\) ", "", text)
    found = re.search(r"(?:class|struct|using|concept) (\w+)|(operator[^\w(]+)\(|(\w+)(?:[({;]| =)", text)
    assert found, declaration
    return found[1] or found[2] or found[3]


def read_header(path: Path) -> tuple[str, list[Entry]]:
    """What the header says of itself, and its entries."""
    text = re.sub(r"#define(.*\\\n)*.*", "", path.read_text())
    summary = " ".join(line[3:] for line in text.split("\nnamespace")[0].splitlines() if line.startswith("// "))
    entries: list[Entry] = []
    namespaces: list[str] = []
    entry = None
    for statement in statements(text.splitlines()):
        first = statement[0]
        if first.startswith("namespace"):
            namespaces.append(first.split()[1])
        elif first.startswith("}"):
            namespaces.pop()
        elif not first or first.startswith(("#", "// ")):
            entry = None
        else:
            if entry is None or (first.startswith("///") and entry.declarations):
                entries.append(entry := Entry("::".join(namespaces), []))
            if first.startswith("///"):
                entry.comment.append(first[3:].removeprefix(" "))
            elif "detail" not in entry.namespace and (declaration := shown(statement)):
                entry.declarations += declaration
                entry.names += [name for name in [name_of(declaration[0])] if name not in entry.names]
    is_public = [e for e in entries if e.namespace.startswith("weft") and "Not public API" not in " ".join(e.comment)]
    return summary, [entry for entry in is_public if entry.declarations]
