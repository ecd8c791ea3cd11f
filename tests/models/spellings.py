"""Each opset's spellings, and files as the newest onnx and NumPy write them, are read right."""

import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from compare import assert_agree, run_peer, run_tenon
from onnx import helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

X = np.random.default_rng(0).standard_normal((2, 3, 4, 5), dtype=np.float32)

# The opsets in which a spelling is valid, and the body of a graph from x to y.
SPELLINGS = [
    ((7, 10), "y = Clip <min = -0.5, max = 0.7> (x)"),
    ((7, 10), "y = Pad <pads = [0, 1, 0, 2, 0, 0, 1, -1], value = 3.0> (x)"),
    ((7, 10), 'y = Pad <pads = [0, 0, 2, 1, 0, 0, 1, 2], mode = "reflect"> (x)'),
    ((7, 9), "y = Slice <starts = [1, -3], ends = [9, -1], axes = [1, 3]> (x)"),
    ((7, 9), "y, i = TopK <k = 2, axis = 2> (x)"),
    ((7, 12), "y = ReduceSum <axes = [0, 2], keepdims = 0> (x)"),
    *(
        ((7, 17), f"y = Reduce{name} <axes = [1]> (x)")
        for name in ("Mean", "Max", "Min", "Prod", "L2")
    ),
    ((7, 12), "a, y = Split <axis = 3, split = [2, 3]> (x)"),
    ((7, 17), "a, y = Split <axis = 2> (x)"),
    ((7, 12), "u = Unsqueeze <axes = [0, 2]> (x) y = Squeeze <axes = [2]> (u)"),
    ((7, 11, 13), "y = Softmax (x)"),
    ((7, 12, 13), "y = LogSoftmax <axis = 2> (x)"),
    ((11, 12), "y = Softmax <axis = -2> (x)"),
    ((7, 10), "y = Dropout <ratio = 0.2> (x)"),
    ((8, 12), "y, i = MaxPool <kernel_shape = [2, 2]> (x)"),
    ((7, 8), 'y = Upsample <mode = "linear", scales = [1.0, 1.0, 2.0, 3.0]> (x)'),
    ((9,), "s = Constant <value = float[4] {1, 1, 1.5, 2}> () y = Upsample (x, s)"),
    ((10,), "s = Constant <value = float[4] {1, 1, 1.5, 0.7}> () y = Resize (x, s)"),
    ((10,), 's = Constant <value = float[4] {1, 1, 2, 0.6}> () y = Resize <mode="linear"> (x, s)'),
    ((7, 17), "y = ReduceMax <axes: ints = []> (x)"),
    ((7, 17), "y = ReduceMean <axes = [1, -3, 1]> (x)"),
    ((7, 12), "u = Unsqueeze <axes = [0]> (x) y = Squeeze <axes = [0, 0]> (u)"),
    ((7, 18), "y = Relu <__note = 1> (x)"),
    ((7, 18), 'y = Conv <auto_pad = ""> (x, x)'),
    *(
        (
            (7, 18),
            f'y = {op} <kernel_shape = [3, 2], pads = [0, 1, 2, 1], auto_pad = "{padding}"> (x)',
        )
        for op in ("MaxPool", "AveragePool")
        for padding in ("SAME_UPPER", "SAME_LOWER", "VALID")
    ),
    (
        (12, 18),
        "r = Constant <value = float {0}> () t = Constant <value = bool {1}> () "
        "y = Dropout (x, r, t)",
    ),
    ((11, 13), "i = Constant <value = int64[2, 3] {1, -1, 2, 0, 1, -4}> () y = GatherND (x, i)"),
]

FUNCTIONS = """
<domain: "f", opset_import: ["" : 18]> Leak <slope: float = 0.25> (x) => (y) {
  y = LeakyRelu <alpha: float = @slope> (x) }
<domain: "f", overload: "other", opset_import: ["" : 18]> Leak (x) => (y) { y = Sin (x) }
"""


def parse(opset, body, functions=""):
    return parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}, "f" : 1]> '
        f"g (float[N, 3, 4, 5] x) => (float[] y) {{ {body} }} {functions}"
    )


class Spellings(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "model.onnx"

    def check(self, label, model, expected=None, x=X, **save_options):
        onnx.save(model, self.path, **save_options)
        outputs, _ = run_tenon(self.path, {"x": x}, "--backend", "reference")
        assert_agree(label, outputs, expected or run_peer(self.path, {"x": x}))

    def test_each_opset_means_what_it_means_to_onnx_runtime(self):
        for opsets, body in SPELLINGS:
            for opset in opsets:
                with self.subTest(opset=opset, body=body):
                    self.check(f"opset {opset}: {body}", parse(opset, body))

    def test_the_newest_opset_and_format_load(self):
        model = parse(onnx.defs.onnx_opset_version(), "t = Gelu (x) y = Softmax (t)")
        model.ir_version = onnx.IR_VERSION
        helper.set_metadata_props(model.graph.node[0], {"made": "recently"})
        self.check("newest", model, ReferenceEvaluator(model).run(None, {"x": X}))

    def test_functions_have_defaults_and_overloads(self):
        body = "a = f.Leak (x) b = f.Leak <slope = 0.5> (a) y = f.Leak:other (b)"
        self.check("functions", parse(18, body, FUNCTIONS), [np.sin(np.where(X < 0, X / 8, X))])

    def test_external_data_may_be_one_file_or_many(self):
        for is_one_file in True, False:
            model = parse(18, "c = Constant <value = float {2}> () t = Mul (x, w) y = Add (t, c)")
            model.graph.initializer.append(numpy_helper.from_array(X[0], "w"))
            self.check(
                "external data",
                model,
                [X * X[0] + 2],
                save_as_external_data=True,
                all_tensors_to_one_file=is_one_file,
                size_threshold=0,
                convert_attribute=True,
            )

    def test_arrays_may_be_in_fortran_order_or_big_endian(self):
        for x in np.asfortranarray(X), X.astype(">f4"), np.asfortranarray(X.astype(">f4")):
            self.check("layout", parse(18, "y = Neg (x)"), [-X], x=x)


if __name__ == "__main__":
    unittest.main()
