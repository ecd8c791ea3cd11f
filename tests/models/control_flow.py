"""If, Loop and Scan give what they give in ONNX Runtime."""

import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from compare import TOLERANCE, run_peer, run_tenon
from onnx import numpy_helper, parser

X = np.random.default_rng(0).standard_normal((2, 3, 4), dtype=np.float32)

# As PyTorch exports a scripted loop that appends to a tensor.
GROWING = """
g (float[2, 3, 4] x, int64 n, bool c) => (float[] y, float[] sums) {
  y, sums = Loop (n, c, x) <body = b (int64 i, bool go, float[N, 3, 4] rows)
      => (bool on, float[M, 3, 4] more, float[3, 4] sum) {
    f = Cast <to = 1> (i)
    scaled = Mul (x, f)
    more = Concat <axis = 0> (rows, scaled)
    sum = ReduceSum <axes = [0], keepdims = 0> (more)
    on = Identity (go) }> }
"""

# The body's x hides the model's.
BRANCH_IN_LOOP = """
g (float[2, 3, 4] x, int64 n) => (float[] y) <int64 two = {2}, int64 zero = {0}, float w = {1.5}> {
  outer = Tanh (x)
  y = Loop (n, , x) <body = b (int64 i, bool go, float[] x) => (bool on, float[] next) {
    rest = Mod (i, two)
    even = Equal (rest, zero)
    next = If (even) <
      then_branch = t () => (float[] r) { p = Mul (x, w) r = Add (p, outer) },
      else_branch = e () => (float[] r) <float v = {0.25}> { s = Softmax (x) r = Mul (s, v) }>
    on = Identity (go) }> }
"""

UNTIL_LARGE = """
g (float[2, 3, 4] x, int64 n, bool c) => (float[] y, int64[] turns) {{
  y, turns = Loop ({bounds}, x) <body = b (int64 i, bool go, float[] a)
      => (bool on, float[] next, int64 turn) {{
    limit = Constant <value = float {{50}}> ()
    next = Add (a, a)
    most = ReduceMax <keepdims = 0> (next)
    on = Less (most, limit)
    turn = Identity (i) }}> }}
"""

BRANCHES_OF_TWO_SHAPES = """
g (float[2, 3, 4] x, bool c) => (float[] y) {
  z = If (c) <then_branch = t () => (float[] r) { r = Flatten (x) },
              else_branch = e () => (float[] r) { r = Neg (x) }>
  y = Softmax (z) }
"""

SCAN = """
g (float[2, 3, 4] x) => (float[] y, float[] items, float[] copies) <float start = {{1}}> {{
  other = Exp (x)
  y, items, copies = Scan (start, x, other) <num_scan_inputs = 2, {attributes}
      body = b (float s, float[A, B] p, float[A, B] q)
      => (float next, float[A, B] item, float[A, B] copy) {{
    t = Mul (p, s)
    item = Add (t, q)
    next = ReduceMean <keepdims = 0> (item)
    copy = Identity (q) }}> }}
"""

BATCHED_SCAN = """
g (float[2, 3, 4] x, float[2, 4] start, float[4] w, int64[2] lengths)
    => (float[2, 4] y, float[2, 3, 4] items) {{
  y, items = Scan ({lengths}, start, x, x) <num_scan_inputs = 2, directions = [0, 1],
      body = b (float[4] s, float[4] p, float[4] q) => (float[4] next, float[4] item) {{
    t = Mul (s, p)
    next = Add (t, q)
    item = Mul (next, w) }}> }}
"""

IN_FUNCTIONS = """
g (float[2, 3, 4] x, int64 n) => (float[] y) { t = f.Repeat <slope = 0.5> (x, n)
  y = f.Repeat <slope = 2.0> (t, n) }
<domain: "f", opset_import: ["" : 18, "f" : 1]> Repeat <slope> (x, n) => (y) {
  y = Loop (n, , x) <body = b (int64 i, bool go, float[] a) => (bool on, float[] next) {
    t = LeakyRelu <alpha: float = @slope> (a)
    next = f.Mix (t, x)
    on = Identity (go) }> }
<domain: "f", opset_import: ["" : 18]> Mix (a, b) => (c) { c = Sub (b, a) }
"""


def parse(opset, text):
    return parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}, "f" : 1]> {text}')


class ControlFlow(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "model.onnx"

    def compare(self, **values):
        inputs = {name: np.asarray(value) for name, value in {"x": X, **values}.items()}
        expected = run_peer(self.path, inputs)
        for backend in "reference", "onednn":
            outputs, _ = run_tenon(self.path, inputs, "--backend", backend)
            for got, wanted in zip(outputs, expected, strict=True):
                limit = TOLERANCE * np.abs(wanted).max(initial=0)
                np.testing.assert_allclose(got, wanted, 0, limit, err_msg=backend, strict=True)

    def check(self, opset, text, **values):
        with self.subTest(opset=opset, text=text, values=values):
            onnx.save(parse(opset, text), self.path)
            self.compare(**values)

    def test_a_carried_value_may_grow(self):
        self.check(11, GROWING, n=4, c=True)

    def test_a_loop_may_take_no_turn(self):
        for n, c in (0, True), (-1, True), (3, False):
            self.check(11, GROWING, n=n, c=c)

    def test_a_branch_in_a_loop_sees_every_scope_and_its_opset(self):
        for opset in 11, 13, 21:
            self.check(opset, BRANCH_IN_LOOP, n=5)

    def test_the_bodys_condition_counts_with_or_without_the_nodes(self):
        for bounds in "n, c", "n, ", '"", c':
            self.check(16, UNTIL_LARGE.format(bounds=bounds), n=100, c=True)
        self.check(16, UNTIL_LARGE.format(bounds="n, c"), n=2, c=True)

    def test_branches_may_give_different_ranks(self):
        for c in True, False:
            self.check(11, BRANCHES_OF_TWO_SHAPES, c=c)

    def test_a_scan_goes_along_any_axis_in_either_direction(self):
        for attributes in (
            "",
            "scan_input_axes = [1, -2], scan_output_axes = [2, -2],",
            "scan_input_directions = [1, 0], scan_output_directions = [0, 1],",
            "scan_input_axes = [2, 2], scan_input_directions = [0, 1], scan_output_axes = [1, 0],"
            "scan_output_directions = [1, 1],",
        ):
            self.check(16, SCAN.format(attributes=attributes))

    def test_the_first_scan_had_a_batch_of_sequences(self):
        for lengths in '""', "lengths":
            text = BATCHED_SCAN.format(lengths=lengths)
            self.check(8, text, start=X[:, 0], w=X[0, 1], lengths=[2, 3])

    def test_functions_and_bodies_may_hold_each_other(self):
        self.check(18, IN_FUNCTIONS, n=3)

    def test_a_body_may_have_external_data(self):
        model = parse(13, BRANCH_IN_LOOP)
        branch = model.graph.node[1].attribute[0].g.node[2].attribute[1].g
        branch.initializer[0].CopyFrom(numpy_helper.from_array(X[0], "v"))
        del branch.value_info[:]
        onnx.save(model, self.path, save_as_external_data=True, size_threshold=0, location="data")
        self.assertEqual(self.path.with_name("data").stat().st_size, X[0].nbytes)
        self.compare(n=4)


if __name__ == "__main__":
    unittest.main()
