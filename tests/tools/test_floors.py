"""The check of the floors finds what it is meant to find."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from programs import ROOT


def faults(files):
    with tempfile.TemporaryDirectory() as root:
        for name, text in {"weft.h": "", **files}.items():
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
        ]:
            status, output = faults({name: text})
            self.assertEqual(status, 1)
            self.assertIn(fault, output)


if __name__ == "__main__":
    unittest.main()
