import re
import unittest

from harness import ExampleTest


class LotkaVolterra(ExampleTest):
    program = "lotka_volterra"

    def largest_error(self, *arguments):
        rates = re.findall(r": ([\d.]+), truly ([\d.]+)", self.output_of(*arguments))
        self.assertEqual(len(rates), 4)
        return max(abs(float(found) / float(true) - 1) for found, true in rates)

    def test_it_finds_the_rates(self):
        self.assertGreater(self.largest_error("--steps", 0), 0.2)
        self.assertLess(self.largest_error(), 0.05)
        self.assertLess(self.largest_error("--noise", 0), 1e-4)


if __name__ == "__main__":
    unittest.main()
