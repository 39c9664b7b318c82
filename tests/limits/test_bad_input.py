"""With 2 GB of memory, what is broken, too large or too deep is refused within a second, and the cause is named."""

import json
import os
import resource
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import BUILD


def request(op="neg", shape=(2,), data=(1, -2), **attributes):
    inputs = {"x": {"dtype": "float32", "shape": shape, "data": data}}
    nodes = [{"op": op, "inputs": ["x"], "attrs": attributes, "outputs": ["y"]}]
    return json.dumps({"inputs": inputs, "nodes": nodes, "outputs": ["y"]}).encode()


def npy(header):
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(header)) + header


def safetensors(header):
    return struct.pack("<Q", len(header)) + header


def saved_graph(graph):
    metadata = {"format": "weft-graph", "version": "1", "graph": graph}
    return safetensors(json.dumps({"__metadata__": metadata}).encode())


def graph_with(sizes=(), shape=(2,)):
    """One input, which is also the output."""
    node = {"op": "input", "attributes": {"name": "x", "dtype": "float32", "shape": shape}}
    lists = {key: [] for key in ("parameters", "inner", "updates", "effects")}
    ends = {"inputs": [[0, 0]], "outputs": [{"name": "y", "value": [0, 0]}]}
    return saved_graph(json.dumps({"sizes": sizes, "nodes": [node], **ends, **lists}))


def repeated(operation, first, count):
    """Size expressions, of which each applies the operation to the one before and itself."""
    return [first, *([operation, {"size": k}, {"size": k}] for k in range(count))]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """One field of a message in protobuf's wire format. The numbers are those of onnx.proto."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def onnx_model(graph, functions=b""):
    return field(7, graph + field(12, field(1, b"y"))) + field(8, field(2, 17)) + functions


def nested_branches(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(4, b"If") + field(5, field(1, b"then_branch") + field(6, graph)))
    return onnx_model(graph)


def calling_functions(callees):
    """Function k calls function callees[k] twice. Function 0 is the first to be called, and the last calls nothing."""

    def call(k):
        return field(4, b"f%d" % k) + field(7, b"own")

    bodies = [field(7, call(k)) * 2 for k in callees] + [b""]
    functions = (field(25, field(1, b"f%d" % k) + field(10, b"own") + body) for k, body in enumerate(bodies))
    return onnx_model(field(1, call(0)), b"".join(functions))


class BadInput(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def weft(self, *arguments, stdin=b""):
        """The status, and all that it printed. Its time is that of the CPU, which other tests do not stretch."""

        def limit():
            resource.setrlimit(resource.RLIMIT_AS, (2_000_000_000, 2_000_000_000))
            resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

        (self.folder / "stdin").write_bytes(stdin)
        command = [BUILD / "bin/weft", *arguments]
        with open(self.folder / "stdin") as source:
            streams = {"stdin": source, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            with subprocess.Popen(command, cwd=self.folder, preexec_fn=limit, **streams) as process:
                output = process.stdout.read().decode()
                _, status, usage = os.wait4(process.pid, 0)
        self.assertLess(usage.ru_utime + usage.ru_stime, 1, output[:500])
        return os.waitstatus_to_exitcode(status), output

    def assert_refuses(self, name, cases, *command):
        for cause, contents in cases:
            with self.subTest(cause):
                (self.folder / name).write_bytes(contents)
                status, output = self.weft(*command, name)
                self.assertIn(cause, output[:3000])
                self.assertEqual(status, 1)

    def assert_refuses_tensors(self, name, cases):
        (self.folder / "model.weft").write_bytes(graph_with())
        self.assert_refuses(name, cases, "run", "model.weft", "-i")

    def test_eval_serves_the_next_line(self):
        for cause, line in [
            ("parse error", request()[:-1]),
            ("parse error", b"\xff\0\xfe"),
            ("parse error", request() + b"\0 and more"),
            ("nested more than 64 deep", b"[" * 50_000_000),
            ("nested more than 64 deep", b'{"id":' * 100_000 + b"0" + b"}" * 100_000),
            ("more than 16777216 keys and values", b"[" + b"{}," * 30_000_000 + b"{}]"),
            ("limit of 134217728 bytes", b'{"id": "' + b"a" * 300_000_000 + b'"}'),
            ("rank of 100000", request(shape=[1] * 100_000)),
            ("takes 1099511627776 numbers", request(shape=[2**40])),
            ("limit of 281474976710656 elements", request(shape=[2**32, 2**32], data=[])),
            ("integer of 64 bits", request(shape=[2**64])),
            ("too large", request("pad", before=[2**62], after=[2**62])),
            ("out of memory", request("broadcast_to", shape=[1], data=[1]).replace(b"{}", b'{"shape": [1000000000]}')),
            ("limit of 16777216 elements", request("pad", before=[0], after=[50_000_000])),
        ]:
            with self.subTest(cause):
                status, output = self.weft("eval", "--threads", "1", stdin=line + b"\n" + request())
                self.assertEqual(status, 0, output[:500])
                refusal, answer = map(json.loads, output.splitlines())
                self.assertIn(cause, refusal["error"])
                self.assertEqual(answer["outputs"]["y"]["data"], [-1, 2])

    def test_npy(self):
        start = b"{'descr': '<f4', 'fortran_order': False, 'shape': "
        cases = [
            ("cut short", npy(start + b"(1000000000,)}")),
            ("elements", npy(start + b"(4294967296, 4294967296)}")),
            ("more than 32 axes", npy(start + b"(" + b"1," * 10_000 + b")}")),
            ("not a list of sizes", npy(start + b"(" * 10_000)),
            ("limit of 65536", npy(b" " * 1_000_000)),
        ]
        self.assert_refuses_tensors("x.npy", cases)

    def test_safetensors(self):
        entry = b'{"x": {"dtype": "F32", "shape": [%d], "data_offsets": [0, %d]}}'
        cases = [
            ("cut short", safetensors(entry % (10**9, 4 * 10**9))),
            ("elements", safetensors(entry % (2**62, 0))),
            ("at most 100000000", struct.pack("<Q", 2**40)),
            ("nested more than 64 deep", safetensors(b'{"x": {"notes": ' + b"[" * 50_000_000)),
            ("more than 32 numbers", safetensors(b'{"x": {"shape": [' + b"1," * 10_000_000)),
        ]
        self.assert_refuses_tensors("x.safetensors", cases)

    def test_saved_graphs(self):
        wide = [["add", "a", "b"], *(["add", {"size": k}, f"n{k}"] for k in range(500))]
        cases = [
            ("parse error", saved_graph('{"sizes": [')),
            ("nested more than 64 deep", saved_graph("[" * 1_000_000)),
            ("rank of 100000", graph_with(shape=["n"] * 100_000)),
            ("elements", graph_with(shape=[2**32, 2**32])),
            ("too large", graph_with(repeated("add", ["add", 1, 1], 100))),
            ("product of more than 64 sizes", graph_with(repeated("multiply", ["multiply", "n", "n"], 100))),
            ("more than 1024 terms", graph_with([*wide, ["multiply", {"size": 500}, {"size": 500}]])),
            ("nested more than 256 deep", graph_with(repeated("deferred", ["add", "n", 1], 1000))),
        ]
        self.assert_refuses("model.weft", cases, "show")

    def test_a_size_expression_that_shares_its_parts_is_printed_short(self):
        sizes = [["add", "n", 1]]
        for _ in range(4):
            inner = {"size": len(sizes) - 1}
            for k in range(200):
                sizes += [["min", inner, f"m{k}"], ["add", {"size": len(sizes) - 1}, {"size": len(sizes)}]]
        (self.folder / "model.weft").write_bytes(graph_with(sizes, [{"size": len(sizes) - 1}, -1]))
        _, output = self.weft("show", "model.weft")
        self.assertRegex(output, r"min\(.*\.\.\.")
        self.assertLess(len(output), 10_000)

    def test_onnx(self):
        if "built without ONNX" in self.weft("show", "absent.onnx")[1]:
            self.skipTest("this build has no ONNX")

        def weight(*sizes):
            return onnx_model(field(5, b"".join(field(1, size) for size in sizes) + field(2, 1) + field(8, b"y")))

        cases = [
            ("cut short", weight(1)[:-1]),
            ("takes 4000000000 bytes", weight(10**9)),
            ("elements", weight(2**32, 2**32)),
            ("rank of 1000", weight(*[1] * 1000)),
            ("nested more than 100 deep", nested_branches(2000)),
            ("more than 2000000 parts", onnx_model(field(1, b"") * 20_000_000)),
            ("nested more than 64 deep", calling_functions([0])),
            ("more than 500000 nodes", calling_functions(range(1, 50))),
        ]
        self.assert_refuses("model.onnx", cases, "show")

        with open(self.folder / "model.onnx", "wb") as file:
            file.truncate(3 << 30)
        self.assertIn("limit of 2 GiB", self.weft("show", "model.onnx")[1])


if __name__ == "__main__":
    unittest.main()
