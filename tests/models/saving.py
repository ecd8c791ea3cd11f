"""A saved graph loads as it was, passes ONNX's checker, and means the same in ONNX Runtime."""

import os
import sys
import tempfile
import unittest
import warnings
from pathlib import Path

import control_flow
import numpy as np
import onnx
import onnxruntime
from compare import BUILD, assert_agree
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

sys.path.insert(0, os.fspath(BUILD / "python"))
import tenon
from tenon import ops

ROOT = Path(__file__).parents[2]
X = control_flow.X
FIRST_NARROW_TYPE = TensorProto.BFLOAT16  # ONNX Runtime takes no arrays of these


def as_message(value, name):
    message = TensorProto()
    message.CopyFrom(value if isinstance(value, TensorProto) else numpy_helper.from_array(value))
    message.name = name
    return message


def as_tensor(value):
    """By way of a model, which packs the narrow types."""
    output = onnx.ValueInfoProto(name="x")
    graph = helper.make_graph([], "g", [], [output], [as_message(value, "x")])
    return tenon.load_model(helper.make_model(graph).SerializeToString())()


def without_narrow_ports(model, values):
    """Its inputs become constants, and its narrow outputs float32."""
    closed = onnx.ModelProto.FromString(model.SerializeToString())
    graph = closed.graph
    graph.initializer.extend(map(as_message, values, (port.name for port in graph.input)))
    del graph.input[:]
    for port in graph.output:
        if port.type.tensor_type.elem_type >= FIRST_NARROW_TYPE:
            graph.node.append(helper.make_node("Cast", [port.name], [port.name + "'"], to=1))
            port.name += "'"
            port.type.tensor_type.elem_type = TensorProto.FLOAT
    return closed


def run_peer(model, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    return session.run(None, {port.name: inputs[port.name] for port in session.get_inputs()})


def results(model, *inputs, **named):
    outputs = model(*inputs, **named)
    return outputs if isinstance(outputs, tuple) else (outputs,)


def contents(tensors):
    return [(each.dtype, each.shape, each.tobytes()) for each in tensors]


def outline(graph):
    return [(node.op, node.name, [outline(body) for body in node.bodies]) for node in graph.nodes]


class Saving(unittest.TestCase):
    def setUp(self):
        self.path = os.path.join(self.enterContext(tempfile.TemporaryDirectory()), "saved.onnx")

    def save_and_load(self, model):
        model.save(self.path)
        again = tenon.load_model(self.path)
        self.assertEqual(outline(again.describe()), outline(model.describe()))
        onnx.checker.check_model(self.path, full_check=True)
        return again

    def round_trip(self, model, *inputs, **named):
        again = self.save_and_load(model)
        outputs = results(model, *inputs, **named)
        self.assertEqual(contents(results(again, *inputs, **named)), contents(outputs))
        return outputs

    def agrees_with_peer(self, model, **inputs):
        inputs = {name: np.asarray(value) for name, value in inputs.items()}
        outputs = [each.numpy() for each in self.round_trip(model, **inputs)]
        assert_agree(self.id(), outputs, run_peer(self.path, inputs))

    def imports(self):
        return {each.domain: each.version for each in onnx.load(self.path).opset_import}

    def check_case(self, source, values):
        """Says how far the case could be followed: 0, in Tenon (1), or in the peer too (2)."""
        try:
            model = tenon.load_model(source.SerializeToString())
            inputs = [as_tensor(value) for value in values]
            model(*inputs)
        except tenon.Error:
            return 0
        if {"Bernoulli", "RandomUniformLike"} & {node.op_type for node in source.graph.node}:
            self.save_and_load(model)  # no two runs are alike
            return 1
        self.round_trip(model, *inputs)
        self.assertEqual(list(self.imports()), [""])
        arrays = {port.name: value for port, value in zip(source.graph.input, values, strict=True)}
        try:
            expected = run_peer(source.SerializeToString(), arrays)
        except Exception:  # its errors have no common base
            return 1
        for got, wanted in zip(run_peer(self.path, arrays), expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-3, atol=1e-6)  # ONNX's own, nearly
        return 2

    def test_onnxs_node_cases(self):
        with warnings.catch_warnings(action="ignore"):
            cases = collect_testcases("")
        reached = []
        for case in cases:
            values = [np.asarray(v) if np.isscalar(v) else v for v in case.data_sets[0][0]]
            if not all(isinstance(value, np.ndarray | TensorProto) for value in values):
                continue  # sequences
            ports = [*case.model.graph.input, *case.model.graph.output]
            with self.subTest(case.name):
                reached.append(self.check_case(case.model, values))
                if any(port.type.tensor_type.elem_type >= FIRST_NARROW_TYPE for port in ports):
                    reached.append(self.check_case(without_narrow_ports(case.model, values), []))
        print(f"{reached.count(1) + reached.count(2)} cases, {reached.count(2)} with the peer")
        self.assertGreater(reached.count(2), 1000)

    def test_branches_and_loops_from_a_file(self):
        for text, inputs in (
            (control_flow.GROWING, {"n": 3, "c": True}),
            (control_flow.BRANCH_IN_LOOP, {"n": 4}),
        ):
            ranked = text.replace("(float[] y", "(float[?, 3, 4] y")  # the checker needs a rank
            ranked = ranked.replace("float[] sums", "float[?, 3, 4] sums")
            source = control_flow.parse(11, ranked).SerializeToString()
            self.agrees_with_peer(tenon.load_model(source), x=X, **inputs)

    def test_bodies_that_hand_on_what_they_are_given(self):
        graph = tenon.GraphBuilder()
        x, flag = graph.input("x", "float32", X.shape), graph.input("flag", "bool", ())
        weight = graph.constant(X[0])
        chosen = graph.if_(flag, lambda: x, lambda: ops.Add(x, weight))
        kept, items = graph.loop(lambda turn, a: (True, a, weight), chosen, limit=2)
        total, sums = graph.scan(
            lambda a, b: (ops.Add(a, b),) * 2, X[:, 0], over=[x], axes=[1], stack_reverse=[True]
        )
        for name, value, rank in ("a", kept, 3), ("b", items, 3), ("c", total, 2), ("d", sums, 3):
            graph.output(name, value, "float32", [None] * rank)
        model = graph.build()
        for flag in True, False:
            self.agrees_with_peer(model, x=X, flag=flag)

    def test_what_onnx_spells_otherwise(self):
        graph = tenon.GraphBuilder()
        x = graph.input("x", "float32", ("batch", 3, 4))
        left, right = graph.node("Split", x, axis=2, outputs=2, name="twice")
        moved = graph.node("ScatterND", x, np.int32([[1]]), X[:1], name="twice")
        leaky = graph.node("LeakyRelu", left, alpha=0.1)
        outputs = {"x": x, "copy": x, "a": leaky, "b": leaky, "right": right, "moved": moved}
        self.agrees_with_peer(graph.build(**outputs, weight=graph.constant(X)), x=X)
        self.assertEqual(self.imports(), {"": 24})

    def test_a_newer_form_raises_the_opset(self):
        for opset, make in (
            (27, lambda x: ops.Range(np.float16(0), np.float16(3), ops.Cast(x, to=10))),
            (28, lambda x: ops.Mod(X, x)),
            (29, lambda x: ops.Gemm(ops.Mul(X, x), X[0].T)),
        ):
            graph = tenon.GraphBuilder()
            y = make(graph.input("x", "float32", ()))
            graph.output("y", y, *(("float16", [None]) if opset == 27 else ()))
            self.round_trip(graph.build(), np.float32(2))
            self.assertEqual(self.imports(), {"": opset})

    def test_odd_rows_of_4_bit_weights_and_zero_points(self):
        values = np.arange(-7, 8, dtype=np.int8).reshape(5, 3)
        graph = tenon.GraphBuilder()
        scale = graph.input("scale", "float32", (3,))
        weight, zero = (graph.constant(ops.Cast(v, to="int4x2")) for v in (values, values[0]))
        model = graph.build(y=ops.DequantizeLinear(weight, scale, zero, np.int64(3)))
        self.agrees_with_peer(model, scale=np.float32([1, 2, 3]))

    def test_ops_that_onnx_lacks_pass_its_checker(self):
        graph = tenon.GraphBuilder()
        x = graph.input("x", "int4x2", (2, 2))
        graph.output("y", graph.node("acme.Fold", graph.node("Median", x)), "float32", ())
        graph.output("z", ops.Transpose(x), "int4x2", (2, 2))
        graph.build().save(self.path)
        onnx.checker.check_model(self.path, full_check=True)
        self.assertEqual(self.imports(), {"": 24, "ai.tenon": 1, "acme": 1})

    def test_a_trained_model(self):
        model = tenon.load_model(ROOT / "examples/model/shapes.onnx")
        self.agrees_with_peer(model, image=np.load(ROOT / "examples/model/sample.npy"))

    def test_weights_beyond_2_gb_go_into_a_second_file(self):
        row = np.arange(1 << 16, dtype=np.float32)
        graph = tenon.GraphBuilder()
        table = graph.constant(np.broadcast_to(row, (1 << 13, row.size)), copy=False)
        picked = ops.Gather(table, graph.input("index", "int64", ()))
        graph.build(y=ops.Add(ops.Add(picked, row), 1)).save(self.path)
        self.assertLess(os.path.getsize(self.path), 4096)
        onnx.checker.check_model(self.path, full_check=True)
        np.testing.assert_array_equal(tenon.load_model(self.path)(-1), 2 * row + 1)
        peer = run_peer(self.path, {"index": np.array(-1)})
        np.testing.assert_array_equal(peer[0], 2 * row + 1)


if __name__ == "__main__":
    unittest.main()
