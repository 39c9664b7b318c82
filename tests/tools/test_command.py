"""The weft command's eval, kernels and devices."""

import gzip
import json
import unittest

from programs import ROOT, run


class Command(unittest.TestCase):
    def test_kernels_lists_each_signature_grad_op(self):
        listed = run("weft", "kernels").stdout.split()
        for op in ("squeeze", "flatten", "subtract", "subtract_double", "pixel_shuffle", "slice"):
            self.assertIn(f"{op}_grad", listed)

    def test_devices_lists_the_cpu(self):
        self.assertRegex(run("weft", "devices").stdout, r"cpu.*\d+ threads")

    def test_eval_answers_a_bad_request_and_serves_the_next(self):
        with gzip.open(ROOT / "tests/conformance/cases/signature.jsonl.gz", "rt") as cases:
            good = json.loads(cases.readline())
        good = good.get("request", good)
        bad = ["{", "[]", json.dumps({**good, "nodes": 3}), json.dumps(good).replace('"op": "', '"op": "no_')]
        result = run("weft", "eval", stdin="\n".join([*bad, json.dumps(good)]) + "\n")
        answers = [json.loads(line) for line in result.stdout.splitlines()]
        self.assertEqual(["error" in answer for answer in answers], [True] * len(bad) + [False])
        self.assertEqual(result.stderr, "")

    def test_an_unknown_backend_is_named(self):
        result = run("weft", "eval", "--backend", "tpu")
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("tpu", result.stderr)


if __name__ == "__main__":
    unittest.main()
