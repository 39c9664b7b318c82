"""What trains in a model from PyTorch. The models are built here, with the notes that its exporters write."""

import unittest

from judge import Case, model_of, normal, np, onnx, runtime_outputs

ONES = np.ones(4, np.float32)


def exported(nodes, kinds, folded=None, calls=None, **weights):
    """`kinds` has the module's tensors, `folded` the sources of initializers, and `calls` the nodes' arguments."""
    model = model_of(f"(float[2, 4] x) => (y) {{ {nodes} }}", **weights)
    model.producer_name = "pytorch"
    lines = [f"{kind[0].lower()}_{name}: {kind} target='{name}'" for name, kind in kinds.items()]
    signature = "\n".join(["", "# inputs", *lines, "x: USER_INPUT", "", "# outputs", "y: USER_OUTPUT"])
    model.graph.metadata_props.add(key="pkg.torch.export.ExportedProgram.graph_signature", value=signature)
    for weight in model.graph.initializer:
        info = onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        if weight.name in (folded or {}):
            info.metadata_props.add(key="pkg.onnxscript.optimizer.folded_from", value=repr(folded[weight.name]))
        elif weight.name in kinds:
            info.metadata_props.add(key="pkg.torch.export.graph_signature.InputSpec.kind", value=kinds[weight.name])
        model.graph.value_info.append(info)
    for node in model.graph.node:
        if arguments := (calls or {}).get(node.output[0]):
            call = f"%{node.output[0]} : [num_users=1] = call_function[target=f](args = ({arguments}), kwargs = {{}})"
            node.metadata_props.add(key="pkg.torch.onnx.fx_node", value=call)
    return model


class PyTorch(Case):
    def assert_trains(self, model, names):
        path, inputs = self.save(model), {"x": normal(2, 4)}
        listed = [line.rpartition(":")[0] for line in self.weft("show", path, "--parameters").splitlines()]
        self.assertCountEqual(listed, names)
        self.assert_close(self.outputs(path, inputs), runtime_outputs(path, inputs))

    def test_only_parameters_train(self):
        kinds = {"gain": "PARAMETER", "temperature": "PARAMETER", "frequencies": "BUFFER", "table": "CONSTANT_TENSOR"}
        nodes = "a = Mul(x, gain) b = Div(a, temperature) c = Mul(b, frequencies) d = Add(c, table) y = Add(d, val_1)"
        weights = {name: normal(4) for name in ("gain", "frequencies", "table", "val_1")}
        self.assert_trains(
            exported(nodes, kinds, temperature=np.array(2, np.float32), **weights), ["gain", "temperature"]
        )

    def test_what_was_folded_trains_if_a_parameter_went_into_it(self):
        kinds = {"weight": "PARAMETER", "frequencies": "BUFFER", "log_scale": "PARAMETER"}
        folded = {"val_1": ["weight"], "cos": ["frequencies"], "mul": ["arange", "val_2"], "exp": ["log_scale"]}
        nodes = "a = MatMul(x, val_1) b = Mul(a, cos) c = Add(b, mul) y = Mul(c, exp)"
        model = exported(nodes, kinds, folded, val_1=normal(4, 4), cos=normal(4), mul=normal(4), exp=normal(1))
        self.assert_trains(model, ["val_1", "exp"])

    def test_the_scale_of_attention_does_not_train(self):
        self.assert_trains(exported("y = Mul(x, val_9)", {}, {"val_9": ["x", "val_1"]}, val_9=normal(1)), [])
        # With learned queries it is folded from their shape.
        folded = {"val_8": ["queries", "val_1"], "val_9": ["queries", "val_1"]}
        nodes = "a = Mul(x, val_9) y = Mul(a, val_8)"
        self.assert_trains(
            exported(nodes, {"queries": "PARAMETER"}, folded, val_8=normal(4), val_9=normal(1)), ["val_8"]
        )

    def test_weights_that_were_fused_with_a_normalization_train(self):
        kinds = dict.fromkeys(["first", "second", "norm"], "PARAMETER")
        nodes = "a = Gemm(x, first, first_bias) y = Gemm(a, second, first_bias)"
        model = exported(nodes, kinds, first=normal(4, 4), second=normal(4, 4), first_bias=0 * ONES)
        del model.graph.value_info[:]
        self.assert_trains(model, ["first", "first_bias", "second", "second_bias"])

    def test_equal_tensors_that_were_merged_come_apart(self):
        kinds = {**dict.fromkeys(["w1", "b1", "w2", "b2"], "PARAMETER"), "mask": "BUFFER"}
        nodes = """a = LayerNormalization(x, w1, b1) b = LayerNormalization(a, w1, b1)
            c = Mul(b, w1) d = Add(c, w1) e = Mul(d, w1) y = Mul(e, w1)"""
        calls = {"a": "%x, [4], %p_w1, %p_b1", "b": "%a, [4], %p_w2, %p_b2", "c": "%b, %b_mask", "d": "%c, 1"}
        model = exported(nodes, kinds, calls={**calls, "e": "%d, %p_w2", "y": "%e, %clone"}, w1=ONES, b1=0 * ONES)
        self.assert_trains(model, ["w1", "b1", "w2", "b2"])
        nodes = self.weft("show", "model.onnx", "--nodes")
        self.assertEqual(nodes.count("constant"), 2, nodes)

    def test_tied_weights_stay_tied(self):
        table = normal(4, 4)
        nodes = "a = MatMul(x, table) b = MatMul(a, val_1) y = MatMul(b, val_2)"
        folded, turned = {"val_1": ["table"], "val_2": ["table"]}, table.T.copy()
        self.assert_trains(
            exported(nodes, {"table": "PARAMETER"}, folded, table=table, val_1=turned, val_2=turned), ["table"]
        )

    def test_the_torchscript_exporter(self):
        text = "(float[2, 4] x) => (y) { second = Identity(first) a = Mul(x, first) y = Add(a, second) }"
        model = model_of(text, first=ONES)
        self.assert_trains(model, ["first"])
        model.producer_name = "pytorch"
        self.assert_trains(model, ["first", "second"])

    def test_show_counts_what_does_not_train(self):
        text = "(float[2, 4] x) => (y) { y = BatchNormalization(x, scale, bias, mean, variance) }"
        summary = self.weft("show", self.save(model_of(text, scale=ONES, bias=ONES, mean=ONES, variance=ONES)))
        self.assertIn("parameters: 8 elements in 2 tensors\nnot trained: 8 elements in 2 tensors\n", summary)


if __name__ == "__main__":
    unittest.main()
