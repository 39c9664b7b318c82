"""ONNX Runtime runs what Weft exports."""

import gzip
import json
import re
import subprocess
import unittest
from collections import Counter

from conformance.check import tensor_fault
from judge import Case, np, onnx, onnxruntime, runtime_outputs
from programs import BUILD, ROOT, run

# ONNX Runtime adds up int64 in float64, its pooling drops a NaN, and its GemmTransposeFusion loses a value in a Scan.
RUNTIME_FAULTS = {"corners/5/sum/int64", "edges/46/max_pool2d/float64", "control/29/mapped_scan/float32"}
INEXPRESSIBLE = "cofactors|slogdet|matrix_exp|eigh|qr|svd"


def array_of(tensor):
    values = [float(v) if isinstance(v, str) else v for v in tensor["data"]]
    return np.array(values, tensor["dtype"]).reshape(tensor["shape"])


def is_for_the_runtime(case):
    tensors = [*case["inputs"].values(), *case.get("expected", {}).values()]
    return "expected" in case and not any(re.search("complex|bfloat", tensor["dtype"]) for tensor in tensors)


class Export(Case):
    def test_models_and_their_derivatives(self):
        result = run("export_models", self.folder)
        self.assertEqual(result.returncode, 0, result.stderr)
        for name in ("mlp", "cnn", "espcn", "burgers", "attention", "lstm"):
            path = self.folder / f"{name}.onnx"
            onnx.checker.check_model(path, full_check=True)
            graph = onnx.load(path).graph
            for batch in (1, 5):
                with self.subTest(name, batch=batch):
                    inputs, expected = (
                        {value.name: np.load(self.folder / f"{name}.{batch}.{value.name}.npy") for value in values}
                        for values in (graph.input, graph.output)
                    )
                    self.assertGreater(min(np.abs(value).max() for value in expected.values()), 0.01)
                    self.assert_close(runtime_outputs(path, inputs), expected)
                    self.assert_close(self.outputs(path, inputs), expected)

    def test_conformance_cases(self):
        """Each op, with its gradients, against PyTorch's numbers."""
        files = sorted((ROOT / "tests/conformance/cases").rglob("*.jsonl.gz"))
        cases = [json.loads(line) for file in files for line in gzip.decompress(file.read_bytes()).splitlines()]
        path, verdicts = self.folder / "case.onnx", Counter()
        command = [BUILD / "bin/weft", "eval", "--backend", "cpu", "--through", path]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as weft:
            for case in filter(is_for_the_runtime, cases):
                path.unlink(missing_ok=True)
                print(
                    json.dumps({key: case[key] for key in ("inputs", "nodes", "outputs")}), file=weft.stdin, flush=True
                )
                answer = json.loads(weft.stdout.readline())
                with self.subTest(case["id"]):
                    verdicts[self.verdict(case, answer, path)] += 1
        print(dict(verdicts))
        self.assertGreater(verdicts["passed"], 1000)

    def verdict(self, case, answer, path):
        if re.fullmatch(f"save_onnx: ONNX cannot express ({INEXPRESSIBLE})", answer.get("error", "")):
            return "refused"
        self.assertNotIn("error", answer)
        onnx.checker.check_model(path, full_check=True)
        self.assert_expected(case, answer["outputs"], "read back")
        if case["id"] in RUNTIME_FAULTS:
            return "the runtime is known to differ"
        try:
            outputs = runtime_outputs(path, {name: array_of(tensor) for name, tensor in case["inputs"].items()})
        except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
            self.assertIn("float64", [tensor["dtype"] for tensor in case["inputs"].values()])
            return "the runtime lacks a float64 kernel"
        tensors = [
            {"dtype": a.dtype.name, "shape": list(a.shape), "data": a.ravel().tolist()} for a in outputs.values()
        ]
        self.assert_expected(case, dict(zip(case["outputs"], tensors, strict=True)), "in the runtime")
        return "passed"

    def assert_expected(self, case, outputs, where):
        for name, expected in case["expected"].items():
            fault = tensor_fault(outputs[name], expected, case["tolerance"], case.get("floor", 1))
            self.assertIsNone(fault, f"{name}, {where}")


if __name__ == "__main__":
    unittest.main()
