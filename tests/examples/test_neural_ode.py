import unittest

from harness import ExampleTest


class NeuralOde(ExampleTest):
    program = "neural_ode"

    def error_and_overlap(self, *arguments):
        lines = self.output_of(*arguments).splitlines()
        chart = "".join(line for line in lines if line.startswith("|"))
        self.assertEqual(chart.count("o") + chart.count("#"), 75)
        return float(lines[-1].split(": ")[1]), chart.count("#")

    def test_the_learned_path_follows_the_true_one_far_past_the_trained_horizon(self):
        error, overlap = self.error_and_overlap()
        self.assertLess(error, 0.1)
        self.assertGreater(overlap, 60)

    def test_an_untrained_path_does_not(self):
        error, overlap = self.error_and_overlap("--steps", 0)
        self.assertGreater(error, 1)
        self.assertLess(overlap, 10)


if __name__ == "__main__":
    unittest.main()
