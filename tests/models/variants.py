"""Forms that ONNX's node cases lack, and ONNX Runtime's own ops, judged by ONNX Runtime."""

import itertools
import os
import sys
import unittest

import numpy as np
import onnxruntime
from compare import BUILD
from onnx import TensorProto, helper, numpy_helper

sys.path.insert(0, os.fspath(BUILD / "python"))
import tenon

MICROSOFT = "com.microsoft"
rng = np.random.default_rng(19)
onnxruntime.set_default_logger_severity(4)
tenon.load_plugin(BUILD / "tests/fixtures/core.so")


def reals(*shape):
    return rng.standard_normal(shape).astype(np.float32)


def scales(*shape):
    return np.asarray(rng.uniform(0.01, 0.03, shape), np.float32)


def codes(*shape, dtype=np.uint8):
    """Those of int8 have 7 bits, since ONNX Runtime's sums of pairs saturate on AVX2."""
    low, high = (0, 256) if dtype == np.uint8 else (-64, 64)
    return np.asarray(rng.integers(low, high, shape), dtype)


def int32(values):
    return np.array(values, np.int32)


def quantised(*shape, dtype=np.uint8):
    return codes(*shape, dtype=dtype), scales(), codes(dtype=dtype)


def grid(**choices):
    return [dict(zip(choices, row, strict=True)) for row in itertools.product(*choices.values())]


def model_of(op, inputs, outputs, attrs):
    """The first input is the model's, and the others are its weights."""
    domain, _, name = op.rpartition(".")
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    results = [f"y{index}" for index in range(outputs)]
    kind = helper.np_dtype_to_tensor_dtype(inputs[0].dtype)
    graph = helper.make_graph(
        [helper.make_node(name, names, results, domain=domain, **attrs)],
        op,
        [helper.make_tensor_value_info("x0", kind, inputs[0].shape)],
        [helper.make_empty_tensor_value_info(result) for result in results],
        [as_weight(value, key) for key, value in zip(names[1:], inputs[1:], strict=True) if key],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def as_weight(value, name):
    weight = value if isinstance(value, TensorProto) else numpy_helper.from_array(value)
    weight.name = name
    return weight


class Case(unittest.TestCase):
    def agree(self, op, *inputs, outputs=1, **attrs):
        """An integer that was rounded from a real may be off by one."""
        shapes = [getattr(value, "shape", None) for value in inputs]
        with self.subTest(op=op, shapes=shapes, **attrs):
            data = model_of(op, inputs, outputs, attrs)
            wanted = onnxruntime.InferenceSession(data).run(None, {"x0": inputs[0]})
            model = tenon.load_model(data)
            for backend in "reference", "onednn", "core":
                with tenon.backend(backend):
                    results = model.run({"x0": inputs[0]}).values()
                for got, want in zip(map(np.asarray, results), wanted, strict=True):
                    assert (got.dtype, got.shape) == (want.dtype, want.shape), backend
                    allowed = 1 if want.itemsize == 1 else 2e-5 * np.abs(want).max()
                    np.testing.assert_allclose(got, want.astype(float), 0, allowed, err_msg=backend)

    def own(self, op, *inputs, **options):
        self.agree(f"{MICROSOFT}.{op}", *inputs, **options)


class Standard(Case):
    def test_recurrent(self):
        kinds = {"RNN": (1, {}), "GRU": (3, {"linear_before_reset": 1}), "LSTM": (4, {})}
        directions = "forward", "reverse", "bidirectional"
        for (op, (gates, special)), direction in itertools.product(kinds.items(), directions):
            ways = 1 + (direction == "bidirectional")
            weights = reals(ways, gates * 4, 3), reals(ways, gates * 4, 4), reals(ways, gates * 8)
            inputs = reals(5, 3, 3), *weights, int32([5, 2, 4]), reals(ways, 3, 4)
            if op == "LSTM":
                inputs += reals(ways, 3, 4), reals(ways, 12)
            shared = {"hidden_size": 4, "direction": direction, "outputs": 2 + (op == "LSTM")}
            self.agree(op, *inputs, **shared)
            self.agree(op, *inputs[:3], **shared, **special, clip=0.8)
        weights = reals(1, 16, 3), reals(1, 16, 4)
        self.agree("LSTM", reals(3, 2, 3), *weights, hidden_size=4, input_forget=1)
        functions = {"activations": ["HardSigmoid", "LeakyRelu", "Softsign"]}
        numbers = {"activation_alpha": [0.3, 0.2], "activation_beta": [0.4]}
        self.agree("LSTM", reals(3, 2, 3), *weights, hidden_size=4, **functions, **numbers)

    def test_grid_sample(self):
        paddings = "zeros", "border", "reflection"
        for attrs in grid(mode=("linear", "nearest"), padding_mode=paddings, align_corners=(0, 1)):
            self.agree("GridSample", reals(2, 3, 5, 4), reals(2, 3, 6, 2), **attrs)
            self.agree("GridSample", reals(1, 2, 3, 5, 4), reals(1, 2, 3, 2, 3), **attrs)
        for attrs in grid(padding_mode=paddings, align_corners=(0, 1)):
            self.agree("GridSample", reals(2, 3, 5, 4), reals(2, 3, 6, 2), mode="cubic", **attrs)

    def test_einsum(self):
        for equation, shapes in {
            "bhqd,bhkd->bhqk": [(2, 3, 4, 5), (2, 3, 6, 5)],
            "...ij,...jk": [(2, 1, 3, 4), (1, 5, 4, 2)],
            "ab,bc,cd->da": [(2, 3), (3, 4), (4, 5)],
            "iij,jk->ki": [(3, 3, 4), (4, 2)],
            "i,j->": [(3,), (4,)],
        }.items():
            self.agree("Einsum", *(reals(*shape) for shape in shapes), equation=equation)

    def test_integer_convolutions(self):
        x, w = quantised(2, 4, 7, 6), codes(6, 2, 3, 3, dtype=np.int8)
        window = {"group": 2, "pads": [1, 0, 2, 1], "strides": [2, 1]}
        result = np.array(0.2, np.float32), codes()
        bias = int32(rng.integers(-999, 999, 6))
        self.agree("QLinearConv", *x, w, scales(6), np.zeros(6, np.int8), *result, bias, **window)
        self.agree("ConvInteger", x[0], codes(6, 2, 3, 3), x[2], codes(), **window)


class Fused(Case):
    def test_activations_and_products(self):
        x = reals(2, 3, 8)
        self.own("Gelu", x)
        self.own("BiasGelu", x, reals(8))
        self.own("FastGelu", x, reals(8))
        self.own("QuickGelu", x, alpha=1.5)
        self.own("FusedGemm", x[0], reals(8, 5), reals(5), activation="Relu", alpha=0.5)
        self.own("FusedConv", reals(1, 2, 5, 5), reals(3, 2, 3, 3), reals(3), activation="Tanh")
        both = 0, 1
        for attrs in grid(transA=both, transB=both, transBatchA=both, transBatchB=both):
            self.own("FusedMatMul", reals(3, 3, 3, 3), reals(3, 3, 3, 3), alpha=0.5, **attrs)

    def test_normalizations(self):
        x, row = reals(2, 3, 8), reals(8)
        self.agree("SimplifiedLayerNormalization", x, row, epsilon=0.1)
        self.own("SkipLayerNormalization", x, reals(2, 3, 8), row, reals(8), reals(8))
        self.own("SkipLayerNormalization", x, reals(3, 8), row, epsilon=0.1)
        self.own("SkipSimplifiedLayerNormalization", x, reals(2, 3, 8), row, reals(8))
        ids, segments = int32([[1, 4, 2], [0, 3, 3]]), int32([[0, 1, 1], [0, 0, 1]])
        tables = reals(5, 8), reals(6, 8), reals(2, 8), row, reals(8)
        mask = int32([[1, 1, 1], [1, 0, 0]])
        self.own("EmbedLayerNormalization", ids, segments, *tables, mask, outputs=3)
        self.own("EmbedLayerNormalization", ids, segments, *tables, mask, ids, outputs=2)


class Attentions(Case):
    MASKS = None, int32([3, 2]), int32([[1, 1, 1], [0, 1, 1]])

    def test_attention(self):
        x, weights, bias = reals(2, 3, 8), reals(8, 24) / 2, reals(24)
        for mask in *self.MASKS, int32([3, 3, 0, 1]), int32(np.tril(np.ones((2, 3, 3)))):
            self.own("Attention", x, weights, bias, mask, num_heads=2)
        self.own("Attention", x, weights, bias, None, None, reals(2, 2, 3, 3), num_heads=2)
        self.own("Attention", x, weights, bias, num_heads=2, qkv_hidden_sizes=[6, 6, 12], scale=0.3)
        past = reals(2, 2, 2, 4, 4)
        self.own(
            "Attention", x, weights, bias, None, past, num_heads=2, unidirectional=1, outputs=2
        )
        integers = codes(2, 3, 8), codes(8, 24, dtype=np.int8), bias, scales() / 2, scales(24) / 2
        self.own("QAttention", *integers, self.MASKS[1], codes(), num_heads=2)

    def test_multi_head_attention(self):
        q, k, v = reals(2, 4, 8), reals(2, 3, 8), reals(2, 3, 8)
        for mask in self.MASKS:
            self.own("MultiHeadAttention", q, k, v, reals(24), mask, num_heads=2)
        self.own("MultiHeadAttention", q, k, v, None, None, reals(1, 2, 4, 3), num_heads=2)
        self.own("MultiHeadAttention", q, reals(2, 2, 5, 4), reals(2, 2, 5, 4), num_heads=2)
        past = None, None, None, reals(2, 2, 5, 4), reals(2, 2, 5, 4)
        self.own("MultiHeadAttention", k * 2, k, v, *past, num_heads=2, unidirectional=1, outputs=3)

    def test_group_query_attention(self):
        shared = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
        tables = reals(12, 8), reals(12, 8)
        for batch, steps, past in (2, 4, 0), (2, 1, 5), (1, 3, 4):
            total = past + steps
            cache = reals(batch, 2, past, 16), reals(batch, 2, past, 16)
            lengths = int32([total - 1] * batch), int32(total)
            apart = reals(batch, steps, 64), reals(batch, steps, 32), reals(batch, steps, 32)
            inputs = *apart, *cache, *lengths
            for attrs in {}, {"local_window_size": 2}, {"softcap": 1.5, "scale": 0.4}:
                self.own("GroupQueryAttention", *inputs, **shared, **attrs)
            bias = None, None, None, reals(batch, 1, steps, total)
            self.own("GroupQueryAttention", *inputs, *bias, **shared)
            packed = np.concatenate(apart, 2), None, None, *inputs[3:], *tables
            for attrs in grid(do_rotary=[1], rotary_interleaved=(0, 1)):
                self.own("GroupQueryAttention", *packed, **shared, **attrs)
            if past:
                positions = rng.integers(0, 12, (batch, steps))
                self.own("GroupQueryAttention", *packed, positions, **shared, do_rotary=1)

    def test_rotary_embedding(self):
        tables = reals(9, 4), reals(9, 4)
        for positions in rng.integers(0, 9, (2, 3)), np.array([4]):
            self.own("RotaryEmbedding", reals(2, 3, 16), positions, *tables)
            self.own("RotaryEmbedding", reals(2, 2, 3, 8), positions, *tables, interleaved=1)
            partly = {"num_heads": 2, "rotary_embedding_dim": 8}
            self.own("RotaryEmbedding", reals(2, 3, 24), positions, *tables, **partly)


class Quantised(Case):
    def test_blocks(self):
        for bits, inner, block in (4, 64, 32), (4, 40, 16), (8, 48, 16), (2, 64, 32):
            blocks = -(-inner // block)
            inputs = reals(2, 3, inner), codes(5, blocks, block * bits // 8), scales(5, blocks)
            attrs = {"K": inner, "N": 5, "bits": bits, "block_size": block}
            self.own("MatMulNBits", *inputs, **attrs)
            packed_zeros = codes(5, -(-blocks * bits // 8))
            self.own("MatMulNBits", *inputs, packed_zeros, None, reals(5), **attrs)
            if bits == 4:
                self.own("MatMulNBits", *inputs, reals(5, blocks) + 8, **attrs)
        for kind in 0, 1:
            attrs = {"K": 32, "N": 5, "block_size": 16, "quant_type": kind}
            self.own("MatMulBnb4", reals(3, 32), codes(80), scales(10), **attrs)

    def test_gather_of_blocks(self):
        picks = np.array([[3, 0], [-1, 2]])
        for bits in 4, 8:
            inputs = codes(5, 64 * bits // 8), picks, scales(5, 4)
            self.own("GatherBlockQuantized", *inputs, bits=bits, block_size=16)
            zeros = codes(5, 4 * bits // 8)
            self.own("GatherBlockQuantized", *inputs, zeros, bits=bits, block_size=16)

    def test_products(self):
        for dtype in np.uint8, np.int8:
            a, a_scale, a_zero = quantised(3, 20)
            b, b_scale, b_zero = codes(20, 6, dtype=dtype), scales(6), codes(6, dtype=dtype)
            self.own("DynamicQuantizeMatMul", reals(2, 3, 20), b, b_scale, b_zero, reals(6))
            self.own("MatMulIntegerToFloat", a, b, a_scale, b_scale, a_zero, b_zero, reals(6))
            inputs = a, a_scale, a_zero, b.T.copy(), b_scale, b_zero, int32(range(0, 600, 100))
            self.own("QGemm", *inputs, transB=1, alpha=0.5)
            self.own("QGemm", *inputs, np.array(0.3, np.float32), codes(), transB=1)

    def test_qlinear_family(self):
        for dtype in np.uint8, np.int8:
            x, row = quantised(2, 3, 4, 4, dtype=dtype), quantised(4, dtype=dtype)
            result = scales(), codes(dtype=dtype)
            for op in "QLinearAdd", "QLinearMul":
                self.own(op, *x, *row, *result)
            self.own("QLinearSigmoid", *x, *result)
            self.own("QLinearLeakyRelu", *x, *result, alpha=0.2)
            self.own("QLinearSoftmax", *x, scales() / 4, result[1], axis=1, opset=13)
            self.own("QLinearConcat", *result, *x, *quantised(2, 1, 4, 4, dtype=dtype), axis=1)
            self.own("QLinearWhere", reals(4) > 0, *x, *row, *result)
            for last in 0, 1:
                self.own("QLinearGlobalAveragePool", *x, *result, channels_last=last)
                self.own("QLinearAveragePool", *x, *result, kernel_shape=[2, 2], channels_last=last)


if __name__ == "__main__":
    unittest.main()
