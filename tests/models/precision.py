"""float16 is only storage, and the narrow types mean what they mean to ONNX."""

import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
from compare import run_peer, run_tenon
from onnx import TensorProto, helper, numpy_helper, parser
from onnx.reference import ReferenceEvaluator

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((2, 64, 32))
BACKENDS = "reference", "onednn"

L2_NORM = "q = Mul (x, x) s = ReduceSum (q, last) r = Sqrt (s) y = Div (x, r)"
CENTRED = "m = ReduceMean (x, last) d = Sub (x, m) q = Mul (d, d) v = ReduceMean (q, last) "

# In each, a step does not fit float16, though the inputs and the result do.
HALF_PATTERNS = {
    "an L2 norm whose squares overflow": (L2_NORM, {"x": X * 300}),
    "an L2 norm whose squares underflow": (L2_NORM, {"x": X * 1e-5}),
    "mean pooling": (
        "p = Mul (x, mask) s = ReduceSum (p, middle) n = ReduceSum (mask, middle) y = Div (s, n)",
        {"x": np.abs(X) * 5000, "mask": X[:, :, :1] > -1},
    ),
    "scores that are scaled after their product": (
        "k = Transpose <perm = [0, 2, 1]> (x) p = MatMul (x, k) s = Mul (p, small) "
        "a = Softmax (s) y = MatMul (a, x)",
        {"x": X * 60, "small": 2.0**-15},
    ),
    "a mask of -65504": (
        "s = Add (x, mask) y = Softmax (s)",
        {"x": np.round(X * 8) / 8 - 40, "mask": np.array([0, -65504]).reshape(2, 1, 1)},
    ),
    "a layer norm": (
        CENTRED + "e = Add (v, epsilon) r = Sqrt (e) y = Div (d, r)",
        {"x": X * 400, "epsilon": 1e-3},
    ),
    "an RMS norm": (
        "q = Pow (x, two) v = ReduceMean (q, last) r = Sqrt (v) i = Reciprocal (r) y = Mul (x, i)",
        {"x": X * 400, "two": 2},
    ),
    "a softmax": ("e = Exp (x) s = ReduceSum (e, last) y = Div (e, s)", {"x": X + 12}),
    "a deviation": (CENTRED + "y = Sqrt (v)", {"x": X * 400}),
}

# Each goes from the 4-bit weight w, of any rank but 0, to the 4-bit value v.
MOVES = [
    "v = Identity (w)",
    "v = Transpose (w)",
    "v = Reshape (w, last)",
    "v = Unsqueeze (w, last)",
    "u = Unsqueeze (w, last) v = Squeeze (u, last)",
    "v = Flatten <axis = 0> (w)",
    "p = Constant <value_ints = [1, 2]> () v = Pad (w, p, , last)",
    "s = Shape (w) n = Size (w) f = Cast <to = 1> (s) g = Cast <to = 1> (n) t = Div (g, f) "
    "v = CastLike (t, w)",
    "s = Shape (w) v = ConstantOfShape <value = int4[1] {-3}> (s)",
]


def parse(opset, inputs, body, weights=()):
    ports = ", ".join(
        f"{array.dtype.name.replace('float32', 'float')}[] {name}" for name, array in inputs.items()
    )
    model = parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : {opset}]> g ({ports}) => (y) '
        f"<int64[1] last = {{-1}}, int64[1] middle = {{1}}> {{ {body} }}"
    )
    model.graph.initializer.extend(weights)
    return model


def weight(name, element_type, values):
    return numpy_helper.from_array(
        np.asarray(values).astype(helper.tensor_dtype_to_np_dtype(element_type)), name
    )


def small_integers(element_type, shape):
    return RANDOM.integers(0, 16, shape) - (8 if element_type == TensorProto.INT4 else 0)


class Precision(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = Path(folder.name) / "model.onnx"

    def check_exactly(self, body, inputs, *weights):
        """ONNX's own evaluator is the witness, since ONNX Runtime lacks many of these kernels."""
        model = parse(24, inputs, body, weights)
        onnx.save(model, self.path)
        (wanted,) = ReferenceEvaluator(model).run(None, inputs)
        for backend in BACKENDS:
            with self.subTest(backend=backend, body=body, weights=[w.dims for w in weights]):
                (got,), _ = run_tenon(self.path, inputs, "--backend", backend)
                np.testing.assert_array_equal(got, wanted, strict=True)

    def test_float16_patterns_match_onnx_runtime(self):
        for name, (body, values) in HALF_PATTERNS.items():
            inputs = {key: np.asarray(value, np.float16) for key, value in values.items()}
            onnx.save(parse(18, inputs, body), self.path)
            (wanted,) = run_peer(self.path, inputs)
            self.assertTrue(np.isfinite(wanted).all() and wanted.any(), name)
            # Both round a float32 result once, so they may land on neighbours.
            step = np.spacing(np.abs(wanted).max())
            for backend in BACKENDS:
                with self.subTest(name, backend=backend):
                    (got,), _ = run_tenon(self.path, inputs, "--backend", backend)
                    np.testing.assert_allclose(got, wanted, 0, step, strict=True)

    def test_ops_that_move_4_bit_values_see_no_pairs(self):
        for shape in (3, 5), (3, 2), (1,):
            w = weight("w", TensorProto.INT4, small_integers(TensorProto.INT4, shape))
            for body in MOVES:
                self.check_exactly(f"{body} y = Cast <to = 1> (v)", {}, w)

    def test_4_bit_weights_are_dequantised_by_axis_or_block(self):
        for element_type in TensorProto.INT4, TensorProto.UINT4:
            for shape, scales, attributes in (
                ((), (), ""),
                ((3, 5), (), ""),
                ((3, 5), (3,), "<axis = 0>"),
                ((3, 5), (5,), "<axis = 1>"),
                ((3, 6), (3, 3), "<axis = 1, block_size = 2>"),
                ((4, 7), (2, 7), "<axis = 0, block_size = 2>"),
            ):
                self.check_exactly(
                    f"y = DequantizeLinear {attributes} (w, s, z)",
                    {},
                    weight("w", element_type, small_integers(element_type, shape)),
                    weight("s", TensorProto.FLOAT, RANDOM.integers(1, 9, scales) / 4),
                    weight("z", element_type, small_integers(element_type, scales)),
                )

    def test_quantised_values_keep_a_length_that_only_the_run_knows(self):
        scale = weight("s", TensorProto.FLOAT, 0.25)
        for element_type in TensorProto.INT4, TensorProto.UINT4, TensorProto.FLOAT8E5M2:
            for x in X[0, :3, :5], X[0, :3, :4], X[0, 0, 0]:
                self.check_exactly(
                    "q = QuantizeLinear (x, s, z) t = Transpose (q) y = DequantizeLinear (t, s, z)",
                    {"x": np.asarray(x, np.float32)},
                    scale,
                    weight("z", element_type, 0),
                )

    def test_a_body_dequantises_an_outer_4_bit_weight(self):
        branch = "() => (float[] r) { r = DequantizeLinear (w, s) }"
        self.check_exactly(
            f"y = If (c) <then_branch = t {branch}, else_branch = e {branch}>",
            {"c": np.asarray(True)},
            weight("w", TensorProto.INT4, small_integers(TensorProto.INT4, (3, 3))),
            weight("s", TensorProto.FLOAT, 0.5),
        )

    def test_every_8_bit_float_is_read(self):
        for name in "E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ", "E8M0":
            element_type = getattr(TensorProto, f"FLOAT8{name}")
            every = helper.make_tensor("w", element_type, [256], bytes(range(256)), raw=True)
            self.check_exactly("y = Cast <to = 1> (w)", {}, every)

    def test_tensor_scatter_appends_to_a_cache(self):
        self.check_exactly(
            "t = TensorScatter (cache, update, at) k = CastLike (last, t) y = Mul (t, k)",
            {
                "cache": X[:, :5].astype(np.float32),
                "update": X[:, 5:7].astype(np.float32),
                "at": np.array([3, 1]),
            },
        )


if __name__ == "__main__":
    unittest.main()
