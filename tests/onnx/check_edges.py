"""Imported ops at the edges: 16-bit floats, extreme numbers, repeated indices, and sizes that pass through floats."""

import unittest

from judge import Case, model_of, normal, np, onnx, runtime_outputs

INF, NAN = np.inf, np.nan


def half(value, *shape):
    return np.full(shape, value, np.float16)


def as_float32(arrays):
    return {name: a.astype(np.float32) if a.dtype == np.float16 else a for name, a in arrays.items()}


class Edges(Case):
    def model(self, nodes, opset=19, shapes=None, **inputs):
        """Saves a model of these nodes that takes these arrays."""
        model = model_of(f"() => (y) {{ {nodes} }}", opset)
        for name, array in inputs.items():
            dtype = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            shape = (shapes or {}).get(name, array.shape)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, dtype, shape))
        return self.save(model)

    def result(self, nodes, *flags, **inputs):
        return self.outputs(self.model(nodes, **inputs), inputs, *flags)

    def test_float16_does_not_overflow_inside_an_op(self):
        big, image, ones = half(6e4, 4), half(6e4, 1, 2, 4, 4), half(1, 2)
        wave = (300 * normal(1, 4, 4, 4)).astype(np.float16)
        scores, labels = (3 * normal(70_000, 3)).astype(np.float16), np.zeros(70_000, np.int64)
        for nodes, inputs in [
            ("y = LRN<size=3>(x)", {"x": wave}),
            ("y = AveragePool<kernel_shape=[2,2], pads=[0,0,1,1]>(x)", {"x": image}),
            ("y = AveragePool<kernel_shape=[2,2], dilations=[2,2]>(x)", {"x": image}),
            ("y = LpPool<kernel_shape=[2,2], p=3>(x)", {"x": wave}),
            ("y = GlobalLpPool(x)", {"x": wave}),
            ("y = SoftmaxCrossEntropyLoss(x, t)", {"x": scores, "t": labels}),
            ("y = NegativeLogLikelihoodLoss(x, t)", {"x": scores - 5, "t": labels}),
            ("y = DequantizeLinear(x, s)", {"x": np.int32([100_000, -3]), "s": half(0.125)}),
            ("y = Mean(x, x, x)", {"x": big}),
            ("m = Neg(x) y = Sum(x, x, m)", {"x": big}),
            ("y = Gemm<alpha=0.001>(x, x)", {"x": half(300, 2, 2)}),
            ('y = Einsum<equation="i,i,i->i">(x, x, s)', {"x": half(300, 2), "s": half(1e-3, 2)}),
            ("y = ReduceLogSum(x)", {"x": big}),
            ("y = ReduceSumSquare(x)", {"x": half(1e-4, 5000)}),
            ("y = LpNormalization<p=1>(x)", {"x": big}),
            ("y = MeanVarianceNormalization(x)", {"x": wave}),
            ("y = Acosh(x)", {"x": big}),
            ("y = Asinh(x)", {"x": big}),
            ("y = Pow(x, p)", {"x": half(1.001, 2), "p": np.float32([2049, -4099])}),
            ("y = BatchNormalization(x, s, s, v, v)", {"x": image, "s": ones, "v": np.float32([1e5, 1e6])}),
            (
                "y = InstanceNormalization(x, s, b)",
                {"x": np.float16([[[0, 0, 0, 3]]]), "s": half(4e4, 1), "b": half(-3e4, 1)},
            ),
            ('k = Constant<value_ints=[1,2,3,7]>() y = Resize<mode="cubic">(x, , , k)', {"x": image}),
        ]:
            with self.subTest(nodes):
                got = self.result(nodes, **inputs)["y"]
                expected = runtime_outputs(self.model(nodes, **as_float32(inputs)), as_float32(inputs))["y"]
                self.assertEqual(got.dtype, np.float16)
                np.testing.assert_allclose(got, expected.astype(np.float16), rtol=2e-3, atol=1e-6)

    def test_ops_of_the_later_opsets_agree_with_the_runtime(self):
        rows, heads, image = normal(4, 6), normal(2, 4, 3, 8), normal(2, 3, 5, 5)
        places, steps = np.int64([[0, 1, 1, 3, 0, 2]] * 2), (40 * image + 128).clip(0, 255).astype(np.uint8)
        two, one = "k = Constant<value_ints=[2]>()", "i = Constant<value_int=1>()"
        scatter = 'y = ScatterElements<reduction="{}">(x, p, u)'
        for nodes, inputs in [
            ("y = Attention<is_causal=1>(q, k, k)", {"q": heads, "k": normal(2, 2, 3, 8)}),
            ("y = RMSNormalization(x, s)", {"x": rows, "s": normal(6)}),
            ("y = RotaryEmbedding(x, c, s)", {"x": heads, "c": normal(2, 3, 4), "s": normal(2, 3, 4)}),
            (f"{two} y, p = TopK<largest=0>(x, k)", {"x": rows}),
            ('y = GridSample<padding_mode="border">(x, g)', {"x": image, "g": normal(2, 2, 4, 2)}),
            ("y = DFT(x)", {"x": normal(2, 7, 2)}),
            ("y = BitwiseXor(p, q)", {"p": places, "q": -places[::-1, ::-1].copy() - 5}),
            (f"{one} s = SplitToSequence(x) t = SequenceErase(s, i) y = ConcatFromSequence<axis=1>(t)", {"x": rows}),
            ("y = ConvInteger<pads=[1,0,1,0]>(x, x, z)", {"x": steps, "z": np.array(120, np.uint8)}),
            (
                "y = Conv<strides=[2,1], dilations=[1,2]>(x, w, b)",
                {"x": image, "w": normal(70, 3, 3, 2), "b": normal(70)},
            ),
            *((scatter.format(way), {"x": rows, "p": places, "u": normal(2, 6)}) for way in ("max", "min", "mul")),
        ]:
            with self.subTest(nodes):
                path = self.model(nodes, opset=23, **inputs)
                self.assert_close(self.outputs(path, inputs), runtime_outputs(path, inputs))

    def test_a_name_frees_the_batch_of_a_static_export(self):
        nodes = "k = Constant<value_ints=[2,3,4]>() r = Reshape(x, k) y = Softmax(r)"
        larger = {"x": normal(5, 12)}
        got = self.outputs(self.model(nodes, x=normal(2, 12)), larger, "--shape", "x=batch,12")
        self.assert_close(got, runtime_outputs(self.model(nodes.replace("[2,", "[5,"), **larger), larger))
        pinned = self.model("k = Constant<value_ints=[3,8]>() y = Reshape(x, k)", x=normal(2, 12))
        self.assertRegex(self.weft("show", pinned, "--shape", "x=batch,12", status=1), "Reshape.*pins the batch")

    def test_functions_at_their_extremes(self):
        for op, points, expected in [
            ("Sign", [NAN, -INF, 0, 1e-45], [NAN, -1, 0, 1]),
            ("Acosh", [3e38, INF, 1, 1.0000001, 0.5, -3e38], [89.28999, INF, 0, 4.8828125e-4, NAN, NAN]),
            ("Asinh", [-3e38, INF, 1e-30, NAN], [-89.28999, INF, 1e-30, NAN]),
            ("Atanh", [1, -1, 1e-30, 2], [INF, -INF, 1e-30, NAN]),
            ("Softsign", [INF, -INF, 3e38, 1e-30, NAN], [1, -1, 1, 1e-30, NAN]),
            ("HardSwish", [-INF, INF, 3e38, NAN], [0, INF, 3e38, NAN]),
            ("Mish", [-INF, INF, 3e38, NAN], [0, INF, 3e38, NAN]),
        ]:
            with self.subTest(op):
                np.testing.assert_allclose(self.result(f"y = {op}(x)", x=np.float32(points))["y"], expected, rtol=1e-6)

    def test_slopes_at_the_extremes(self):
        for op, points, expected in [("Softsign", [1e6, 0, -1], [1e-12, 1, 0.25]), ("Acosh", [1e30], [1e-30])]:
            got = self.result(f"y = {op}(x)", "--gradient", "y", "x", x=np.float32(points))
            np.testing.assert_allclose(got["dy/dx"], expected, rtol=1e-5, err_msg=op)

    def test_lp_pooling_of_large_numbers_and_of_zeros(self):
        x = np.float32([[[3e30, 4e30], [0, 0]]])
        for op in ("LpPool<kernel_shape=[2], p=3>", "GlobalLpPool<p=3>"):
            got = self.result(f"y = {op}(x)", "--gradient", "y", "x", x=x)
            np.testing.assert_allclose(got["y"].ravel(), [91 ** (1 / 3) * 1e30, 0], rtol=1e-5)
            np.testing.assert_allclose(got["dy/dx"].ravel(), np.float32([9, 16, 0, 0]) / 91 ** (2 / 3), rtol=1e-5)

    def test_the_last_write_to_an_index_wins(self):
        places = np.random.default_rng(1).integers(-4, 4, (3, 37))
        for dtype in (np.float32, np.float16, np.int32, np.int64, np.uint8, np.bool_):
            x, values = np.ones((3, 9), dtype), (np.arange(111).reshape(3, 37) * 7 % 13).astype(dtype)
            for nodes, opset, inputs in [
                ("y = ScatterElements<axis=-1>(x, i, v)", 19, {"x": x, "i": places, "v": values}),
                ("y = Scatter(x, i, v)", 9, {"x": x.T.copy(), "i": places.T.copy(), "v": values.T.copy()}),
                ("y = ScatterND(x, i, v)", 19, {"x": x, "i": np.stack([places % 2, places], -1), "v": values}),
                ("y = ScatterND(x, i, v)", 19, {"x": x, "i": np.int64([[2], [-1], [2]]), "v": values[:, :9].copy()}),
            ]:
                with self.subTest(nodes, dtype=dtype):
                    named = {name: ["n", *inputs[name].shape[1:]] for name in "iv"}
                    path = self.model(nodes, opset, named, **inputs)
                    self.assert_close(self.outputs(path, inputs), runtime_outputs(path, inputs), 0)

    def test_only_the_last_write_has_a_gradient(self):
        inputs = {"x": np.float32([7, 8]), "i": np.int64([1, 1, 1]), "v": np.float32([NAN, 1, 5])}
        got = self.result("y = ScatterElements(x, i, v)", "--gradient", "y", "v", "--gradient", "y", "x", **inputs)
        self.assert_close(got, {"y": np.float32([7, 5]), "dy/dv": np.float32([0, 0, 1]), "dy/dx": np.float32([1, 0])})

    def test_squeeze_without_axes_refuses_a_named_size_of_one(self):
        for nodes in ("y = Squeeze(x)", "s = Squeeze(x) y = Shape(s)"):
            path = self.model(nodes, shapes={"x": ["n", 1, 3]}, x=normal(2, 1, 3))
            self.weft("convert", path, "model.weft")
            inputs = {"x": normal(2, 1, 3)}
            np.save(self.folder / "one.npy", normal(1, 1, 3))
            for ours in (path, "model.weft"):
                self.assert_close(self.outputs(ours, inputs), runtime_outputs(path, inputs))
                self.weft("run", ours, "-i", "one.npy", status=1)
            self.assertIn("named size that is 1", self.weft("run", path, "-i", "one.npy", status=1))
            self.assertIn("y: ", self.weft("run", path, "-i", "one.npy", "--shape", "x=1,1,3"))

    def test_sizes_round_as_floats_do(self):
        steps = [
            "a = Mul(n, k) r = Floor(a)",
            "a = Mul(n, k) r = Ceil(a)",
            "a = Mul(k, n) r = Round(a)",
            "r = Div(n, k)",
            "a = Div(n, k) r = Mul(a, k)",
            "a = Mul(n, k) b = Sub(n, a) r = Abs(b)",
            "a = Mul(n, k) b = Add(a, k) r = Min(b, n)",
            "a = Div(k, n) b = Mul(a, n) r = Mul(b, n)",
        ]
        for dtype, code in ((np.float32, 1), (np.float64, 11)):
            for step in steps:
                nodes = f"""s = Shape(x) f = Cast<to={code}>(s) seven = Constant<value_ints=[7]>() n = Expand(f, seven)
                    {step} w = Cast<to=7>(r) {" ".join(self.measured(j) for j in range(7))}
                    y = Concat<axis=0>({", ".join(f"m{j}" for j in range(7))})"""
                k = onnx.numpy_helper.from_array(dtype([0.53, 0.29, 0.7, 1.1, 0.5, 49, 0.035]), "k")
                model = model_of(f"(bool[length] x) => (y) {{ {nodes} }}")
                model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["k"], value=k))
                path = self.save(model)
                for length in (1, 10, 100, 300, 4900):
                    with self.subTest(step, dtype=dtype, length=length):
                        inputs = {"x": np.zeros(length, bool)}
                        self.assert_close(self.outputs(path, inputs), runtime_outputs(path, inputs), 0)

    @staticmethod
    def measured(j):
        """Nodes that use element j of w as a size, and measure it again."""
        return f"""i{j} = Constant<value_ints=[{j}]>() w{j} = Gather(w, i{j})
            z{j} = ConstantOfShape(w{j}) m{j} = Shape(z{j})"""

    def test_resize_rounds_its_size_as_floats_do(self):
        nodes = "k = Constant<value_floats=[0.53, 0.7, 2.0]>() y = Resize(x, , k)"
        inputs = {"x": normal(100, 10, 1)}
        path = self.model(nodes, shapes={"x": ["a", "b", "c"]}, **inputs)
        self.assertIn("2*c]", self.weft("show", path))
        self.weft("convert", path, "again.onnx")
        for ours in (path, "again.onnx"):
            self.assertEqual(self.outputs(ours, inputs)["y"].shape, (52, 7, 2))

    def test_only_the_branch_that_is_taken_runs(self):
        nodes = """y = If<then_branch=t () => (a) {a = Gather(x, i)},
            else_branch=e () => (b) {b = ReduceSum<keepdims=0>(x)}>(c)"""
        inputs = {"x": np.float32([1, 2]), "i": np.array(7), "c": np.array(False)}
        self.assertEqual(self.result(nodes, **inputs)["y"], 3)

    def test_a_loop_ends_by_its_condition_or_its_trip_count(self):
        body = """body=b (int64 i, bool c, float h) => (bool d, float g) {
            one = Constant<value_float=1.0>() half = Constant<value_float=0.5>()
            g = Mul(h, half) d = Greater(g, one)}"""
        inputs = {"x": np.array(100, np.float32), "go": np.array(True), "n": np.array(4)}
        for trips, expected in (("", 100 / 128), ("n", 100 / 16), ("two", 25), ("endless", 100 / 128)):
            nodes = f"""two = Constant<value_int=2>() endless = Constant<value_int={2**63 - 1}>()
                y = Loop<{body}>({trips}, go, x)""".replace("(, go", '("", go')
            self.assertEqual(self.result(nodes, **inputs)["y"], expected)
        path = self.model(f'y = Loop<{body}>("", go, x)', **inputs)
        self.assertIn("max_steps", self.weft("run", path, "-i", "in.safetensors", "--max-steps", 3, status=1))

    def test_resize_keeps_a_nan_from_its_neighbours(self):
        nodes = (
            'k = Constant<value_floats=[2.0]>() y = Resize<mode="linear", coordinate_transformation_mode="asymmetric">'
        )
        np.testing.assert_equal(self.result(nodes + "(x, , k)", x=np.float32([1, NAN]))["y"], [1, NAN, NAN, NAN])


if __name__ == "__main__":
    unittest.main()
