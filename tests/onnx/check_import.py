"""Weft computes what ONNX Runtime does, on small models in ONNX's text syntax."""

import re
import unittest

from judge import Case, model_of, normal, np, onnx, runtime_outputs

# The opset, the input's sizes and the nodes. An input named w3x4 is a weight of that shape.
OPS = [
    *((17, "n,5", f"y = {op}(x)") for op in "Asinh Celu Elu Erf HardSigmoid HardSwish Hardmax LeakyRelu".split()),
    *((17, "n,5", f"y = {op}(x)") for op in "LpNormalization Round Selu Shrink Softplus Softsign Trilu".split()),
    *((17, "n,3,4", f"y = Reduce{op}<axes=[0,-1]>(x)") for op in "L1 L2 LogSumExp Max Mean Prod SumSquare".split()),
    (20, "n,5", 'y = Gelu<approximate="tanh">(x)'),
    (18, "n,5", "y = Mish(x)"),
    (18, "n,3,4", "y = ReduceMin<keepdims=0>(x, {1})"),
    (11, "n,3,4", "y = Softmax<axis=1>(x)"),
    (13, "n,3,4", "y = LogSoftmax<axis=1>(x)"),
    (10, "n,5", "y = Clip<min=-0.5, max=0.25>(x)"),
    (17, "n,5", "y = Mod<fmod=1>(x, w5)"),
    (17, "n,5", "y = PRelu(x, w5)"),
    (17, "n,5", "y = Mean(x, w5, w1)"),
    (17, "n,5", "y = CumSum<exclusive=1, reverse=1>(x, {0})"),
    (17, "n,5", "y = Gemm<transB=1, alpha=0.5, beta=2.0>(x, w3x5, w3)"),
    (17, "n,3,4", 'y = Einsum<equation="...ij,jk,kk->...ki">(x, w4x2, w2x2)'),
    (17, "n,4", "y = Slice(x, {-1, 1}, {-9, 3}, {0, 1}, {-1, 1})"),
    (18, "n,7", "a, b, y = Split<axis=1, num_outputs=3>(x)"),
    (17, "n,4", "y = Tile(x, {2, 3})"),
    (19, "n,4", 'y = Pad<mode="wrap">(x, {0, 1, 0, 2})'),
    (17, "n,4", 'y = Pad<mode="reflect">(x, {0, 3, 0, 1})'),
    (17, "n,8,2,3", "y = DepthToSpace<blocksize=2>(x)"),
    (17, "n,2,4,6", "y = SpaceToDepth<blocksize=2>(x)"),
    (17, "n,4", "y = Gather<axis=1>(x, {-1, 0, 0})"),
    (17, "n,4", "y = GatherND(x, {1, -1})"),
    (17, "5,n", "u = Gather(x, {0, 1}) i = Reshape({3, 2}, {2, 1}) y = ScatterND(x, i, u)"),
    (17, "n,4,9", "y = Conv<group=2, strides=[2], pads=[0,2]>(x, w6x2x3, w6)"),
    (17, "n,2,h,7", 'y = Conv<auto_pad="SAME_LOWER", strides=[2,2]>(x, w3x2x2x3)'),
    (17, "n,2,4,4,4", "y = Conv<pads=[1,0,1,1,0,1]>(x, w3x2x2x2x2)"),
    (17, "n,2,h,4", "y = ConvTranspose<strides=[2,3], pads=[1,0,0,1], output_padding=[1,0]>(x, w2x3x3x3, w3)"),
    (17, "n,2,h,7", "y = MaxPool<kernel_shape=[3,2], strides=[2,2], ceil_mode=1>(x)"),
    (17, "n,2,h,7", "y = AveragePool<kernel_shape=[3,2], pads=[0,1,2,0]>(x)"),
    (17, "n,2,h,7", "y = LpPool<kernel_shape=[2,2]>(x)"),
    (17, "n,2,h,7", "y = GlobalAveragePool(x)"),
    (17, "n,3,4", "v = Exp(w3) y = BatchNormalization(x, w3, w3, w3, v)"),
    (17, "n,3,4", "y = LayerNormalization<axis=1>(x, w3x4, w3x4)"),
    (17, "n,3,4", "y = InstanceNormalization(x, w3, w3)"),
    (21, "n,4,3", "y = GroupNormalization<num_groups=2>(x, w4, w4)"),
    (17, "n,5,2,2", "y = LRN<size=3, alpha=0.5>(x)"),
    (17, "3,5", "w = Exp(w5) y = SoftmaxCrossEntropyLoss<ignore_index=2>(x, {4, 2, 0}, w)"),
    (17, "n,2,h,5", 'y = Resize<mode="linear">(x, , {1.0, 1.0, 2.0, 1.5})'),
    (17, "1,2,h,5", 'y = Resize<mode="cubic", coordinate_transformation_mode="align_corners">(x, , , {1, 2, 4, 9})'),
    (17, "n,2,h,5", 'y = Resize<nearest_mode="floor">(x, , {1.0, 1.0, 0.5, 3.0})'),
    (17, "h,n,3", 'y, l = RNN<hidden_size=4, direction="reverse", activations=["Relu"]>(x, w1x4x3, w1x4x4)'),
    (17, "h,n,3", "y = GRU<hidden_size=2>(x, w1x6x3, w1x6x2, w1x12)"),
    (17, "4,n,3", "a, y = GRU<hidden_size=2, linear_before_reset=1, clip=0.5>(x, w1x6x3, w1x6x2, w1x12)"),
    (17, "h,n,3", 'y = LSTM<hidden_size=2, direction="bidirectional">(x, w2x8x3, w2x8x2, w2x16, , , , w2x6)'),
    (17, "h,2,3", "a, b, y = LSTM<hidden_size=2, input_forget=1>(x, w1x8x3, w1x8x2, , , w1x2x2, w1x2x2)"),
    *((17, "h,3,3", f"""l = Cast<to=6>({{2, 5, 1}})
        {to} = GRU<hidden_size=2, direction="bidirectional">(x, w2x6x3, w2x6x2, , l)""") for to in ("y", "a, y")),
    # The arithmetic on shapes that exporters write.
    (17, "n,h,4", """s = Shape(x) r = Slice(s, {0}, {2}) p = ReduceProd(r)
        t = Concat<axis=0>(p, {-1, 2}) y = Reshape(x, t)"""),
    (17, "n,h", "s = Shape<start=1>(x) m = Div(s, {2}) y = Slice(x, {0}, m, {1})"),
    (17, "n,1", "s = Shape(x) e = Equal(s, {-1}) t = Where(e, {1, 1}, s) u = Mul(t, {1, 3}) y = Expand(x, u)"),
    # Subgraphs.
    (17, "n,3", """c = Equal({1}, {2})
        y = If<then_branch=t () => (a) {a = Sin(x)}, else_branch=e () => (b) {b = Concat<axis=0>(x, x)}>(c)"""),
    (17, "n,3", """s = Shape<end=1>(x) c = Less(s, {3})
        y = If<then_branch=t () => (a) {a = Sin(x)}, else_branch=e () => (b) {b = Cos(x)}>(c)"""),
    (17, "3,h", """s, y = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1],
        body=b (float[3] h, float[3] e) => (float[3] g, float[3] o)
        {m = Mul(h, w3) g = Add(m, e) o = Sin(g)}>(w3, x)"""),
    (17, "h,3", """s = Shape<end=1>(x) count = Squeeze(s)
        last, y = Loop<body=b (int64 i, bool c, float[3] h) => (bool d, float[3] g, float[3] o)
        {d = Identity(c) e = Gather(x, i) g = Add(h, e) o = Mul(g, w3)}>(count, , w3)"""),
]  # fmt: skip


def small_model(opset, sizes, nodes):
    weights = {name: normal(*map(int, name[1:].split("x"))) / 2 for name in re.findall(r"\bw\d[\dx]*", nodes)}
    constants = []

    def constant(match):
        kind = "floats" if "." in match[1] else "ints"
        constants.append(f"k{len(constants)} = Constant<value_{kind}=[{match[1]}]>()")
        return f"k{len(constants) - 1}"

    nodes = re.sub(r"\{([-\d., ]+)\}", constant, nodes)
    return model_of(f"(float[{sizes}] x) => (y) {{ {' '.join(constants)} {nodes} }}", opset, **weights)


class Import(Case):
    def test_ops_at_two_sizes(self):
        for opset, sizes, nodes in OPS:
            with self.subTest(nodes):
                path = self.save(small_model(opset, sizes, nodes))
                self.weft("convert", path, "model.weft")
                for named, ours in (({"n": 2, "h": 5}, path), ({"n": 3, "h": 8}, "model.weft")):
                    inputs = {"x": normal(*(int(named.get(size, size)) for size in sizes.split(",")))}
                    self.assert_close(self.outputs(ours, inputs), runtime_outputs(path, inputs))

    def test_derivatives_of_imported_models(self):
        for opset, sizes, nodes in OPS:
            if re.search("ConvTranspose|Resize|LSTM|Einsum|Scan|Loop|Loss", nodes):
                with self.subTest(nodes):
                    path = self.save(small_model(opset, sizes.replace("h", "3"), nodes))
                    self.assertIn("passed", self.weft("gradcheck", path, "--order", 2))

    def test_functions(self):
        text = """(float[n] x) => (float[n] y) { y = own.Twice<slope=0.25>(x) }
            <domain: "own", opset_import: ["": 17]>
            Twice<slope>(a) => (b) { t = LeakyRelu<alpha: float = @slope>(a) b = Add(t, t) }"""
        outputs = self.outputs(self.save(model_of(text)), {"x": np.float32([-2, 3])})
        self.assert_close(outputs, {"y": np.float32([-1, 6])})

    def test_an_input_that_gives_a_shape_can_be_bound(self):
        path, x = self.save(model_of("(float[6] x, int64[2] to) => (y) { y = Reshape(x, to) }")), normal(6)
        self.assertIn('depends on the input "to"', self.weft("show", path, status=1))
        np.save(self.folder / "to.npy", np.int64([3, -1]))
        self.assert_close(self.outputs(path, {"x": x}, "--constant", "to=to.npy"), {"y": x.reshape(3, 2)})

    def test_refusals(self):
        for opset, nodes, cause in [
            (17, "a = NonZero(x) b = NonZero(a) c = Unique(b) y = own.Op(c)", "NonZero (2 nodes), Unique, own.Op"),
            (30, "y = Relu(x)", "opset 30"),
            (17, "y = Relu<slope=1>(x)", '"slope"'),
            (17, "y = Relu(z)", '"z"'),
            (17, "y = MatMul(x, w2x2)", "f32[2, 2]"),
            (17, "y = Cast<to=8>(x)", "STRING"),
            (17, "y = LSTM<hidden_size=2>(x, w1x8x3, w1x8x2)", "f32[n, 3]"),
            (17, 'z, y = Loop<body=b (i, c, h) => (d, g, h) {d = Not(c) g = Neg(h)}>("", "", x)', "depends on data"),
        ]:
            with self.subTest(nodes):
                self.assertIn(cause, self.weft("show", self.save(small_model(opset, "n,3", nodes)), status=1))

    def test_a_file_that_is_cut_short(self):
        whole = small_model(17, "n,3", "y = MatMul(x, w3x2)").SerializeToString()
        for length in (0, 1, len(whole) // 2, len(whole) - 1):
            (self.folder / "cut.onnx").write_bytes(whole[:length])
            self.assertIn("not an ONNX model", self.weft("show", "cut.onnx", status=1))

    def test_external_data(self):
        inner, inputs = self.folder / "inner", {"x": normal(2, 3)}
        inner.mkdir()
        model = small_model(17, "n,3", "a = MatMul(x, w3x2) y = Add(a, w2)")
        onnx.save(model, inner / "model.onnx", save_as_external_data=True, location="data", size_threshold=0)
        self.assert_close(self.outputs(inner / "model.onnx", inputs), runtime_outputs(inner / "model.onnx", inputs))

        data = (inner / "data").read_bytes()
        (self.folder / "outside").write_bytes(data)
        (inner / "link").symlink_to("../outside")
        (inner / "short").write_bytes(data[:-1])
        outside = [
            (place, "outside the model's folder") for place in ("../outside", str(self.folder / "outside"), "link")
        ]
        for location, cause in [*outside, ("short", "too few"), ("absent", "No such file")]:
            for weight in model.graph.initializer:
                next(entry for entry in weight.external_data if entry.key == "location").value = location
            self.assertIn(cause, self.weft("show", self.save(model, "inner/model.onnx"), status=1))


if __name__ == "__main__":
    unittest.main()
