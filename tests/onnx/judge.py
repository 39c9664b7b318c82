"""What the checks against ONNX Runtime share. Importing it ends a check that cannot run here as skipped."""

import os
import sys
import tempfile
import unittest
from pathlib import Path

from programs import run

try:
    import numpy as np
    import onnx
    import onnx.parser
    import onnxruntime
    from safetensors.numpy import load_file, save_file
except ImportError as error:
    print(f"skipped: {error}")
    sys.exit(77)
if os.environ.get("WEFT_HAS_ONNX") == "0":
    print("skipped: built without ONNX")
    sys.exit(77)

__all__ = ["Case", "load_file", "model_of", "normal", "np", "onnx", "onnxruntime", "runtime_outputs", "save_file"]

onnxruntime.set_default_logger_severity(4)
generator = np.random.default_rng(0)


def normal(*shape):
    return generator.standard_normal(shape, np.float32)


def model_of(text, opset=17, **weights):
    """A model from a graph in ONNX's text syntax, less its name."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}, "own": 1]> model {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    return model


def runtime_outputs(path, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def save(self, model, name="model.onnx"):
        (self.folder / name).write_bytes(model.SerializeToString())
        return self.folder / name

    def weft(self, *arguments, status=0):
        result = run("weft", *arguments, cwd=self.folder)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result.stdout if status in (0, 3) else result.stderr

    def outputs(self, path, inputs, *flags):
        save_file(inputs, self.folder / "in.safetensors")
        self.weft("run", path, "-i", "in.safetensors", "-o", "out.safetensors", *flags)
        return load_file(self.folder / "out.safetensors")

    def assert_close(self, got, expected, tolerance=1e-4):
        self.assertEqual(got.keys(), expected.keys())
        for name, value in expected.items():
            self.assertEqual((got[name].dtype, got[name].shape), (value.dtype, value.shape), name)
            np.testing.assert_allclose(got[name], value, rtol=0, atol=tolerance, err_msg=name)
