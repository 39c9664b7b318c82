import re
import unittest
from xml.etree import ElementTree

from harness import ExampleTest


class BurgersTest(ExampleTest):
    program = "burgers"

    def error_of(self, *flags):
        return float(re.search(r"\nrelative L2 error: (\d\.\de[-+]\d\d)\n$", self.output_of(*flags))[1])

    def test_a_short_run_nears_the_exact_solution_and_draws_both(self):
        self.assertLess(self.error_of("--adam-steps", 2000, "--rounds", 2), 0.1)
        self.assertEqual(len(ElementTree.parse(self.folder / "burgers.svg").findall(".//*[@class='curve']")), 6)

    def test_an_untrained_network_is_far_off(self):
        self.assertGreater(self.error_of("--adam-steps", 0, "--rounds", 0), 0.3)


if __name__ == "__main__":
    unittest.main()
