"""The weft command on models, and the example fine_tune."""

import json
import unittest

from judge import Case, load_file, model_of, normal, np, onnx, runtime_outputs
from programs import run


class Command(Case):
    def setUp(self):
        super().setUp()
        self.w, self.x = normal(3, 2), normal(4, 3)
        self.y = np.tanh(self.x @ self.w)
        self.save(model_of("(float[n, 3] x) => (float[n, 2] y) { h = MatMul(x, w) y = Tanh(h) }", w=self.w))
        np.save(self.folder / "x.npy", self.x)

    def test_show(self):
        summary = (
            "input x: f32[n, 3]\noutput y: f32[n, 2]\nparameters: 6 elements in 1 tensors\nops: 1 matmul, 1 tanh\n"
        )
        self.assertEqual(self.weft("show", "model.onnx"), summary)
        self.assertEqual(self.weft("show", "model.onnx", "--values"), "h: f32[n, 2]\ny: f32[n, 2]\n")
        self.assertEqual(self.weft("show", "model.onnx", "--parameters"), "w: f32[3, 2]\n")
        self.assertIn('read "w"', self.weft("show", "model.onnx", "--nodes"))
        self.assertIn("digraph", self.weft("show", "model.onnx", "--dot"))
        self.assertIn("output y: f32[7, 2]", self.weft("show", "--shape", "x=7,3", "model.onnx"))

    def test_run(self):
        for flag in ("x.npy", "x=x.npy"):
            self.weft("run", "-i", flag, "model.onnx", "-o", "y.npy")
            np.testing.assert_allclose(np.load(self.folder / "y.npy"), self.y, atol=1e-6)
        self.assertRegex(self.weft("run", "model.onnx", "-i", "x.npy"), r"^y: f32\[4, 2\] \{")
        self.assert_close(self.outputs("model.onnx", {"x": self.x}, "--value", "h"), {"h": self.x @ self.w})

    def test_convert_both_ways_with_derivatives(self):
        self.weft("convert", "model.onnx", "model.weft", "--gradient", "y", "x")
        self.weft("convert", "model.weft", "back.ONNX", "--gradient", "dy/dx", "x")
        slope = 1 - self.y**2
        expected = {"y": self.y, "dy/dx": slope @ self.w.T}
        self.assert_close(self.outputs("model.weft", {"x": self.x}), expected)
        expected["ddy/dx/dx"] = (-2 * self.y * slope * self.w.sum(0)) @ self.w.T
        self.assert_close(runtime_outputs(self.folder / "back.ONNX", {"x": self.x}), expected)
        np.testing.assert_array_equal(load_file(self.folder / "model.weft")["w"], self.w)

    def test_gradcheck(self):
        self.assertIn("passed", self.weft("gradcheck", "model.onnx", "--order", 3, "--size", "n=3"))
        self.save(model_of("(float[1] x) => (float[1] y) { y = Relu(x) }"))
        np.save(self.folder / "x.npy", np.zeros(1, np.float32))
        self.assertIn("relu", self.weft("gradcheck", "model.onnx", "-i", "x.npy", status=3).lower())

    def test_profile(self):
        report = self.weft("profile", "model.onnx", "--size", "n=50", "--runs", 3, "--trace", "trace.json")
        for part in ("f32[50, 3]", "MatMul", "a run: "):
            self.assertIn(part, report)
        self.assertTrue(json.loads((self.folder / "trace.json").read_text()))

    def test_mistakes_are_named(self):
        np.save(self.folder / "wide.npy", self.x.astype(np.float64))
        for arguments, status, cause in [
            ("run", 2, "model is required"),
            ("run model.onnx --fast", 2, "--fast"),
            ("show model.onnx --dot --nodes", 2, "excludes"),
            ("show absent.onnx", 1, "No such file"),
            ("show x.npy", 1, "x.npy"),
            ("run model.onnx", 1, '"x", f32[n, 3], is missing'),
            ("run model.onnx -i z=x.npy", 1, 'no input "z"'),
            ("run model.onnx -i x.npy -i x.npy", 1, "NAME=x.npy"),
            ("run model.onnx -i wide.npy", 1, "f64[4, 3]"),
            ("run model.onnx -i x.npy -o y.txt", 1, ".safetensors"),
            ("run model.onnx -i x.npy -o y.npy --gradient y x", 1, "--value"),
            ("run model.onnx -i x.npy --value z", 1, '"z"'),
            ("profile model.onnx --size m=3", 1, 'size "m"'),
            ("profile model.onnx --size n=-1", 1, "not a size"),
            ("convert model.onnx absent/model.weft", 1, "absent/model.weft"),
        ]:
            with self.subTest(arguments):
                self.assertIn(cause, self.weft(*arguments.split(), status=status))


class FineTune(Case):
    def test_it_learns_and_exports(self):
        result = run("fine_tune", "--steps", 100, "--tests", 500, cwd=self.folder)
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertGreater(float(result.stdout.split()[-1]), 0.65)
        path, inputs = self.folder / "fine_tuned.onnx", {"images": normal(3, 1, 28, 28)}
        self.assertEqual(runtime_outputs(path, inputs)["logits"].shape, (3, 10))
        self.assert_close(self.outputs(path, inputs), runtime_outputs(path, inputs))

    def test_it_takes_a_users_model(self):
        text = """(float[n, 3, 12, 12] x) => (float[n, 7] y) {
            a = Conv(x, kernel) b = Relu(a) c = Flatten(b) d = MatMul(c, head) y = Softmax(d) }"""
        kernel = normal(4, 3, 3, 3)
        path = self.save(model_of(text, kernel=kernel, head=normal(400, 7)))
        result = run("fine_tune", path, "--steps", 3, "--tests", 1, cwd=self.folder)
        self.assertIn("the new head reads c: f32[n, 400]", result.stdout, result.stderr)
        weights = {
            w.name: onnx.numpy_helper.to_array(w) for w in onnx.load(self.folder / "fine_tuned.onnx").graph.initializer
        }
        self.assertNotIn("head", weights)
        self.assertTrue(0 < np.abs(weights["kernel"] - kernel).max() < 0.01)


if __name__ == "__main__":
    unittest.main()
