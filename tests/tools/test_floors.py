"""The check of the floors finds what it is meant to find."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from programs import ROOT


def faults(files):
    with tempfile.TemporaryDirectory() as root:
        for name, text in {"weft.h": "", "docs/ops.md": "| `sum(x) -> y` |", **files}.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)
        result = subprocess.run([sys.executable, ROOT / "tools/lint/floors.py", root], capture_output=True, text=True)
    return result.returncode, result.stdout


class Floors(unittest.TestCase):
    def test_a_floor_may_include_a_lower_one(self):
        self.assertEqual(faults({"nn/a.cc": '#include "weft/ops/b.h"'}), (0, ""))

    def test_faults_are_named(self):
        for name, text, fault in [
            ("ops/a.cc", '#include "weft/nn/b.h"', "higher floor"),
            ("weft.h", "#include <Eigen/Core>", "foreign header"),
            ("examples/a/main.cc", "#include <weft/ops/b.h>", "not public"),
            ("core/plan/a.cc", 'table.at("sum")', "names the op sum"),
            ("backends/a.cc", 'if (step.op.name() == "add")', "compares an op's name"),
        ]:
            status, output = faults({name: text})
            self.assertEqual(status, 1)
            self.assertIn(fault, output)

    def test_a_header_and_its_source_count_once(self):
        files = {f"ops/a{k}{suffix}": "" for k in range(16) for suffix in (".h", ".cc")}
        self.assertEqual(faults(files), (0, ""))
        self.assertIn("ops holds 17 sources", faults({**files, "ops/b.h": ""})[1])


if __name__ == "__main__":
    unittest.main()
