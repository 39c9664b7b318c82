"""Resident memory, each job in a process of its own."""

import tempfile
import unittest

import programs


def peak(job):
    with tempfile.TemporaryDirectory() as folder:
        return int(programs.run("peak-memory", job, f"{folder}/file").stdout)


class Memory(unittest.TestCase):
    def test_parameters_are_saved_and_loaded_without_a_second_copy(self):
        self.assertLess(peak("parameters"), 1.2 * 200e6)

    def test_forty_sizes_take_little_more_than_the_largest(self):
        self.assertLess(peak("561"), 1.2 * peak("600"))


if __name__ == "__main__":
    unittest.main()
