import re
import unittest

from harness import ExampleTest


class PrivateTraining(ExampleTest):
    program = "private_training"

    def accuracy_and_epsilon(self, *arguments):
        found = re.search(r"accuracy ([\d.]+)%, epsilon ([\d.]+)", self.output_of("--epochs", 1, *arguments))
        return float(found[1]), float(found[2])

    def test_it_learns_within_its_budget(self):
        accuracy, epsilon = self.accuracy_and_epsilon()
        self.assertGreater(accuracy, 70)
        self.assertTrue(1 < epsilon < 1.5, epsilon)

    def test_much_noise_hides_the_data(self):
        accuracy, epsilon = self.accuracy_and_epsilon("--noise", 1000)
        self.assertLess(accuracy, 40)
        self.assertLess(epsilon, 0.1)

    def test_a_batch_must_fit_the_data(self):
        self.assert_refused(["--batch", 0], "from 1 to 60000")


if __name__ == "__main__":
    unittest.main()
