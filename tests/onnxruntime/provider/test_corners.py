"""Where ONNX Runtime and Tenon differ, a session keeps ONNX Runtime's answer."""

import numpy as np
import pytest
import tenon
from onnx import TensorProto, helper, numpy_helper
from sessions import CPU, Session, model, noise

MS = "com.microsoft."
RAMP = np.arange(30, dtype=np.float32).reshape(1, 1, 5, 6)


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def node(op, first, *constants, outputs=1, opset=21, **attributes):
    """A model of one node, and its input."""
    weights = {f"c{i}": value for i, value in enumerate(constants) if value is not None}
    inputs = ["x", *(f"c{i}" if f"c{i}" in weights else "" for i in range(len(constants)))]
    names = [f"y{i}" for i in range(outputs)]
    domain, _, name = op.rpartition(".")
    graph = helper.make_graph(
        [helper.make_node(name, inputs, names, domain=domain, **attributes)],
        "corner",
        [
            helper.make_tensor_value_info(
                "x", helper.np_dtype_to_tensor_dtype(first.dtype), first.shape
            )
        ],
        [helper.make_empty_tensor_value_info(name) for name in names],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid(MS[:-1], 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=imports), first


def heads(length, seed):
    return noise(1, 2, length, 4, seed=seed)


CODES = np.random.default_rng(0).integers(0, 256, (8, 2, 16), np.uint8)
CORNERS = {
    "a backward slice to INT_MAX": node(
        "Slice", noise(5), ints(3), ints(2**63 - 1), ints(0), ints(-1)
    ),
    "an old Dropout's mask": node("Dropout", noise(4), outputs=2, opset=10),
    "SAME with a stride above the kernel": node(
        "AveragePool", RAMP, kernel_shape=[1, 1], strides=[5, 6], auto_pad="SAME_UPPER"
    ),
    "SAME with a dilation": node(
        "MaxPool", RAMP, kernel_shape=[2, 2], dilations=[2, 2], auto_pad="SAME_UPPER"
    ),
    "Resize to the same size": node("Resize", RAMP, None, floats(1, 1, 1.1, 1.1), mode="cubic"),
    "Resize of bytes": node(
        "Resize", RAMP.astype(np.uint8), None, floats(1, 1, 2, 2), mode="linear"
    ),
    "a range of floats": node("Range", np.array(0.1, np.float32), np.float32(1.1), np.float32(0.1)),
    "MatMulNBits in 8 bits": node(
        MS + "MatMulNBits",
        noise(3, 64),
        CODES,
        noise(16),
        K=64,
        N=8,
        bits=4,
        block_size=32,
        accuracy_level=4,
    ),
    "masked scores": node(
        "Attention",
        heads(2, 0),
        heads(2, 1),
        heads(2, 2),
        None,
        heads(1, 3),
        heads(1, 4),
        outputs=4,
        opset=23,
        is_causal=1,
        qk_matmul_output_mode=2,
    ),
    "more new keys than queries": node(
        "Attention",
        heads(1, 0),
        heads(3, 1),
        heads(3, 2),
        None,
        heads(2, 3),
        heads(2, 4),
        outputs=3,
        opset=23,
        is_causal=1,
    ),
    "unidirectional cross-attention": node(
        MS + "MultiHeadAttention",
        noise(1, 2, 8),
        noise(1, 4, 8),
        noise(1, 4, 8, seed=1),
        num_heads=2,
        unidirectional=1,
    ),
    "a prompt's positions": node(
        MS + "GroupQueryAttention",
        noise(1, 2, 32),
        noise(1, 2, 16),
        noise(1, 2, 16, seed=1),
        noise(1, 1, 0, 16),
        noise(1, 1, 0, 16),
        np.int32([1]),
        np.int32(2),
        noise(9, 8),
        noise(9, 8, seed=1),
        ints([4, 1]),
        outputs=3,
        num_heads=2,
        kv_num_heads=1,
        do_rotary=1,
    ),
    "an activation's defaults": node(
        "RNN", noise(4, 1, 3), noise(1, 3, 3), noise(1, 3, 3), hidden_size=3, activations=["Affine"]
    ),
    "a pixel out of range": node("Cast", floats(-1, 256, 300), to=TensorProto.UINT8),
    "the logarithm of integers": node("ReduceLogSum", ints([-3, 1], [2, 2]), ints(1)),
    "an unsorted TopK": node("TopK", noise(20), ints(6), outputs=2, sorted=0),
}


@pytest.mark.parametrize("claim", ["best", "all"])
@pytest.mark.parametrize("name", CORNERS)
def test_a_corner_is_left(name, claim):
    source, x = CORNERS[name]
    session = Session(source, claim=claim)
    assert not session.ours and session.theirs
    np.testing.assert_equal(session.run(None, {"x": x}), Session(source, CPU).run(None, {"x": x}))


@pytest.mark.parametrize("name", CORNERS)
def test_tenon_alone_differs_there(name):
    source, x = CORNERS[name]
    ours = tenon.load_model(source.SerializeToString()).run({"x": x}).values()
    theirs = Session(source, CPU).run(None, {"x": x})
    assert not all(
        a.shape == b.shape and np.allclose(a.numpy(), b, 1e-4, 1e-4)
        for a, b in zip(ours, theirs, strict=True)
    )


@pytest.mark.parametrize(
    "near",
    [
        node("Slice", noise(5), ints(3), ints(-(2**63)), ints(0), ints(-1)),
        node("Slice", noise(5), ints(1), ints(2**63 - 1), ints(0), ints(2)),
        node("AveragePool", RAMP, kernel_shape=[3, 3], strides=[2, 2], auto_pad="SAME_UPPER"),
        node("Resize", RAMP, None, floats(1, 1, 1.5, 2), mode="cubic"),
        node("Resize", RAMP.astype(np.uint8), None, floats(1, 1, 2, 2)),
        node("Cast", floats(-1, 256), to=TensorProto.INT64),
    ],
)
def test_what_is_only_near_a_corner_is_claimed(near):
    source, x = near
    session = Session(source, claim="all")
    assert not session.theirs
    np.testing.assert_allclose(session(x=x), Session(source, CPU)(x=x), atol=1e-4, strict=True)


def test_random_numbers_are_onnx_runtimes():
    source = model(
        "(float[8] x) => (float[8] y) { r = RandomNormalLike<seed = 3.0>(x) y = Add(x, r) }"
    )
    session = Session(source, claim="all")
    assert (session.ours, session.theirs) == ({"Add": 1}, {"RandomNormalLike": 1})
    np.testing.assert_equal(session(x=noise(8)), Session(source, CPU)(x=noise(8)))


def test_a_product_with_only_its_weights_quantised_is_left_whole():
    source = model(
        """(float[3, 64] x) => (float[3, 8] y) {
             w = DequantizeLinear<axis = 0, block_size = 32>(q, s)
             y = MatMul(x, w) }""",
        q=helper.make_tensor("", TensorProto.INT4, [64, 8], np.arange(512) % 15 - 7),
        s=noise(2, 8),
    )
    session = Session(source, claim="all")
    assert not session.ours
    np.testing.assert_equal(session(x=noise(3, 64)), Session(source, CPU)(x=noise(3, 64)))
