"""The example that docs/adding-an-op.md points to."""

import unittest

from programs import run


class CustomOpExample(unittest.TestCase):
    def test_it_checks_the_op_and_recovers_the_model(self):
        lines = run("custom_op", check=True).stdout.splitlines()
        self.assertEqual(lines[0], "gradcheck: passed.")
        self.assertLess(float(lines[-1].split(": ")[1]), 0.02)


if __name__ == "__main__":
    unittest.main()
