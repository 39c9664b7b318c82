"""Code that would silently mean something else does not compile."""

import os
import subprocess
import unittest

from programs import BUILD


class Misspellings(unittest.TestCase):
    def test_each_is_an_error_of_its_own_line(self):
        lines = [
            "#include <weft/weft.h>",
            "auto right(weft::Value x) { return x[{1, 2}]; }",
            "auto several_axes(weft::Value x) { return x[1, 2]; }",
            "auto of_a_tensor(weft::Tensor x) { return x[1, 2]; }",
            "void lost_write(weft::Value x) { x[0] = x[1]; }",
            "void lost_write(weft::Tensor x) { x[0] = x[1]; }",
            "int branch(weft::TracedScalar x) { if (x > 0) return 1; return 0; }",
        ]
        command = [os.environ.get("CXX", "c++"), "-std=c++20", "-fsyntax-only", f"-I{BUILD}/include", "-xc++", "-"]
        errors = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True).stderr
        blamed = {
            int(line.split(":")[1]) for line in errors.splitlines() if line.startswith("<stdin>") and "error" in line
        }
        self.assertEqual(blamed, {3, 4, 5, 6, 7}, errors)


if __name__ == "__main__":
    unittest.main()
