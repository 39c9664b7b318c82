"""What Weft costs a program in memory and in time to compile."""

import os
import re
import subprocess
import tempfile
import unittest

from programs import BUILD, ROOT


def usage_of(command, **options):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return usage


class Footprint(unittest.TestCase):
    def test_gpt_stays_under_120_megabytes(self):
        usage = usage_of([BUILD / "bin/weft-bench", "gpt", "--threads", "2"])
        self.assertLess(usage.ru_maxrss * 1024, 120e6)

    def test_the_readme_example_compiles_in_three_seconds(self):
        example = re.search(r"```cpp\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
        with tempfile.TemporaryDirectory() as folder:
            os.symlink(ROOT, f"{folder}/weft")
            with open(f"{folder}/main.cc", "w") as source:
                source.write(example)
            command = [os.environ.get("CXX", "c++"), "-std=c++20", "-O2", "-I.", "-c", "main.cc"]
            usages = [usage_of(command, cwd=folder) for _ in range(3)]
        self.assertLess(min(usage.ru_utime + usage.ru_stime for usage in usages), 3)


if __name__ == "__main__":
    unittest.main()
