"""Exported C against the conformance cases. WEFT_EXPORT_EVERY=1 takes them all."""

import gzip
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from programs import BUILD, ROOT


class Export(unittest.TestCase):
    def test_the_conformance_cases_of_real_dtypes(self):
        files = sorted((ROOT / "tests/conformance/cases").rglob("*.jsonl.gz"))
        lines = [line for path in files for line in gzip.open(path, "rt")]
        refused = 'complex|float16|"error_names"|"op":"(det|slogdet|matrix_exp|eigh|qr|svd|lstsq|i?r?fft)"'
        real = [line for line in lines if not re.search(refused, line)]
        with tempfile.NamedTemporaryFile(suffix=".gz") as cases:
            Path(cases.name).write_bytes(gzip.compress("".join(real).encode(), 1))
            every = os.environ.get("WEFT_EXPORT_EVERY", "11")
            check = [sys.executable, ROOT / "tests/conformance/check.py", "--every", every, cases.name]
            subprocess.run([*check, "--run", f"'{BUILD}/bin/eval-c'"], check=True)


if __name__ == "__main__":
    unittest.main()
