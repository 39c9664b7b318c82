"""What the tests of the examples share."""

import tempfile
import unittest
from pathlib import Path

import programs


class ExampleTest(unittest.TestCase):
    """Runs the example `program` in a new folder."""

    program = ""

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def run_example(self, *arguments, **options):
        return programs.run(self.program, *arguments, cwd=self.folder, **options)

    def output_of(self, *arguments):
        result = self.run_example(*arguments)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def assert_refused(self, arguments, *causes, **options):
        result = self.run_example(*arguments, **options)
        self.assertGreater(result.returncode, 0, result.stdout)
        for cause in causes:
            self.assertIn(cause, result.stderr)
