"""The sampler against the exact posterior."""

import math
import re
import unittest

from harness import ExampleTest

MEASURED, ERRORS = [28, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]


def exact_means():
    """Given the spread, the effect is normal. The spread is integrated on a grid."""
    total = effect = spread = 0
    for tau in (0.01 * (k + 0.5) for k in range(20000)):
        weights = [1 / (error**2 + tau**2) for error in ERRORS]
        precision = sum(weights) + 1 / 25
        mean = sum(w * y for w, y in zip(weights, MEASURED, strict=True)) / precision
        misfit = sum(w * y * y for w, y in zip(weights, MEASURED, strict=True)) - precision * mean**2
        density = math.sqrt(math.prod(weights) / precision) * math.exp(-misfit / 2) / (25 + tau**2)
        total, effect, spread = total + density, effect + density * mean, spread + density * tau
    return effect / total, spread / total


class EightSchools(ExampleTest):
    program = "eight_schools"

    def test_the_chains_agree_on_the_exact_means(self):
        output = self.output_of("--draws", "400")
        for name, expected in zip(("effect", "spread"), exact_means(), strict=True):
            mean, _, ratio = map(float, re.search(f"{name} +(.*)", output)[1].split())
            self.assertAlmostEqual(mean, expected, delta=0.15)
            self.assertLess(ratio, 1.05)


if __name__ == "__main__":
    unittest.main()
