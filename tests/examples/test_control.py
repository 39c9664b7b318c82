"""The examples for controllers and solvers."""

import re
import subprocess
import unittest

from harness import ExampleTest
from programs import BUILD


class CartPole(ExampleTest):
    program = "cart_pole"

    def test_the_pole_ends_upright(self):
        output = self.output_of()
        self.assertIn("angle, rad", (self.folder / "cart_pole.svg").read_text())
        cart, angle = map(float, re.search(r"cart (\S+) m, angle (\S+) rad", output).groups())
        self.assertLess(abs(cart), 0.05)
        self.assertLess(abs(angle), 0.01)


@unittest.skipUnless((BUILD / "bin/hanging_chain").exists(), "this build has no Ipopt")
class HangingChain(ExampleTest):
    program = "hanging_chain"

    def test_it_is_a_catenary(self):
        found, true = map(float, re.search(r"sags by (\S+), and a catenary by (\S+)", self.output_of()).groups())
        self.assertAlmostEqual(found, true, delta=2e-4)


class Microcontroller(ExampleTest):
    program = "microcontroller"
    driver = """#include <stdio.h>
        #include "step.h"
        int main(void) {
          static step_workspace workspace;
          step_state state = step_initial_state;
          float loss;
          for (int i = 0; i < 300 && step_run(&state, &workspace, &loss) == STEP_OK; ++i) printf("%f\\n", 1e6 * loss);
          return STEP_STATE_BYTES + STEP_WORKSPACE_BYTES > 60000;
        }"""

    def test_the_exported_step_trains_as_the_host_does(self):
        expected = list(map(float, self.output_of().split()))
        (self.folder / "main.c").write_text(self.driver)
        subprocess.run("cc -std=c99 -pedantic -Wall -Werror -O2 main.c step.c -lm".split(), cwd=self.folder, check=True)
        losses = list(map(float, subprocess.check_output("./a.out", cwd=self.folder).split()))
        self.assertLess(sum(expected[-10:]), sum(expected[:10]) / 10)
        for got, wanted in zip(losses, expected, strict=True):
            self.assertAlmostEqual(got, wanted, delta=2 + 0.01 * wanted)


if __name__ == "__main__":
    unittest.main()
