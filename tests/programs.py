"""Runs the built programs."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ.get("WEFT_BUILD_DIR", ROOT / "build"))


def run(program, *arguments, stdin="", **options):
    command = [BUILD / "bin" / program, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=900, **options)
