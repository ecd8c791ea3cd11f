"""What the provider claims, what it leaves, and what it says of that."""

import random
from collections import Counter

import numpy as np
import onnxruntime
import pytest
import tenon
from onnx import TensorProto, helper
from sessions import CPU, ROOT, TOY, Session, assert_same, in_new_process, model, noise, options

X, W = noise(256, 256), noise(256, 256, seed=1) / 16


def around(middle):
    """Two products, with a step from `a` to `b` between them."""
    return model(
        f"(float[256, 256] x) => (y) {{ a = MatMul(x, w) {middle} y = MatMul(b, w) }}",
        w=W,
    )


def test_a_model_that_the_backend_serves_is_one_partition():
    path = str(ROOT / "examples/model/shapes.onnx")
    session = Session(path)
    assert (session.partitions, session.theirs) == (1, {})
    assert_same(session, path, image=np.load(ROOT / "examples/model/sample.npy"))


@pytest.mark.parametrize(("claim", "left"), [("best", {"Hardmax": 1}), ("all", {})])
def test_what_would_go_to_reference_is_left_by_default(claim, left):
    source = around("b = Hardmax(a)")
    session = Session(source, claim=claim)
    assert (session.theirs, session.partitions) == (left, 1 + len(left))
    assert_same(session, source, x=X)


def test_the_reference_backend_gets_nothing_by_default():
    assert not Session(around("b = Relu(a)"), backend="reference").ours
    assert not Session(around("b = Relu(a)"), backend="reference", claim="all").theirs


def test_a_backend_gets_only_its_own_ops():
    source = around("b = Softmax(a)")
    session = Session(source, plugin=TOY, backend="toy")
    assert (session.ours, session.theirs) == ({"MatMul": 2}, {"Softmax": 1})
    assert_same(session, source, x=X)


def test_pieces_that_are_slower_than_onnx_runtimes_kernel_are_left():
    assert Session(around("b = Atan(a)")).theirs == {"Atan": 1}


@pytest.mark.parametrize(("rows", "left"), [(2, {"Relu": 1}), (1024, {})])
def test_an_island_is_left_if_it_is_too_small_to_pay(rows, left):
    shape = f"float[{rows}, 256]"
    source = model(f"({shape} x) => ({shape} y) {{ a = Hardmax(x) b = Relu(a) y = Hardmax(b) }}")
    assert Session(source).theirs == {"Hardmax": 2, **left}
    assert not Session(source, claim="all").theirs


def test_an_island_of_open_size_must_also_pay_for_its_plans():
    def left(rows):
        chain = " ".join(f"v{i + 1} = {'Neg' if i % 2 else 'Relu'}(v{i})" for i in range(40))
        text = f"(float[{rows}, 8192] x) => (y) {{ v0 = Hardmax(x) {chain} y = Hardmax(v40) }}"
        return set(Session(model(text)).theirs)

    assert (left("1"), left("N")) == ({"Hardmax"}, {"Hardmax", "Neg", "Relu"})


def test_a_vector_beside_a_batch_stands_in_with_the_batchs_size():
    source = model(
        """(float[N, 4096] x, float[N] gains) => (y) {
             a = Hardmax(x)
             column = Unsqueeze(gains, one)
             b = Mul(a, column)
             y = Hardmax(b) }""",
        one=np.array([1]),
    )
    assert "Mul" in Session(source).theirs


@pytest.mark.parametrize("seed", range(25))
def test_partitions_form_no_cycle_in_a_random_graph(seed):
    choose, names, lines, counts = random.Random(seed).choice, ["x"], [], Counter()
    for index in range(30):
        op = choose(["Add", "Sub", "Sin", "Dropout"])
        # Dropout stays with ONNX Runtime, since it might be asked to train.
        second = {"Sin": "", "Dropout": ", ratio, trains"}.get(op, f", {choose(names)}")
        lines.append(f"v{index} = {op}({choose(names[-4:])}{second})")
        names.append(f"v{index}")
        counts[op] += 1
    lines.append(f"y = Sum({', '.join(names)})")
    source = model(
        f"(float[3] x, bool trains) => (float[3] y) {{ {' '.join(lines)} }}", ratio=np.float32(0.5)
    )
    unchanged = options(graph_optimization_level=onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
    session = Session(source, settings=unchanged, claim="all")
    assert session.theirs == {"Dropout": counts["Dropout"]}
    assert 1 < session.partitions <= counts["Dropout"] + 1
    assert_same(session, source, x=noise(3), trains=np.array(False))


def test_ops_and_types_that_tenon_lacks_are_left_and_the_rest_is_claimed():
    source = model(
        """(float[N, 256] x) => (string[N, 256] text, float[N, 256] y) {
             a = MatMul(x, w)
             b = ai.onnx.ml.Normalizer<norm = "L2">(a)
             list = SequenceConstruct(b)
             c = ConcatFromSequence<axis = 0>(list)
             y = MatMul(c, w)
             text = Cast<to = 8>(x) }""",
        domains=["ai.onnx.ml"],
        w=W,
    )
    session = Session(source, claim="all")
    assert session.ours == {"MatMul": 2}
    np.testing.assert_allclose(session(x=X)[1], Session(source, CPU)(x=X)[1], atol=1e-5)


def test_a_model_that_no_usual_size_fits_is_still_claimed():
    source = model(
        """(float[N, M] x) => (float[N, 5] y) {
             a = Relu(x)
             b = Reshape(a, shape)
             y = MatMul(b, w) }""",
        shape=np.array([-1, 37]),
        w=noise(37, 5),
    )
    session = Session(source, claim="all")
    assert not session.theirs
    assert_same(session, source, x=noise(2, 74))


def test_a_decoders_growing_cache_stays_with_onnx_runtime_and_needs_no_plans():
    source = model(
        """(float[B, S, 512] x, float[B, P, 512] past)
             => (float[B, S, 512] y, float[B, T, 512] present) {
             q = MatMul(x, w)
             present = Concat<axis = 1>(past, q)
             keys = Transpose<perm = [0, 2, 1]>(present)
             scores = MatMul(q, keys)
             mixed = MatMul(scores, present)
             y = MatMul(mixed, w) }""",
        w=noise(512, 512) / 512,
    )
    session, x = Session(source), noise(1, 1, 512)
    assert session.ours == {"MatMul": 2}
    _, past = session(x=x, past=noise(1, 0, 512))
    plans = tenon.counters().plans
    for _ in range(5):
        _, past = session(x=x, past=past)
    assert tenon.counters().plans == plans
    assert_same(session, source, x=x, past=past)


@pytest.mark.parametrize("claim", ["best", "all"])
def test_float16_is_not_rounded_at_a_border(claim):
    source = model(
        """(float16[N, 256] x) => (float16[N, 256] y) {
             square = Mul(x, x)
             kept, places = TopK<sorted = 0>(square, count)
             y = Sqrt(kept) }""",
        count=np.array([256]),
    )
    assert not Session(source, claim=claim).ours


def test_float16_that_was_only_moved_may_cross():
    source = model(
        "(int64[100] ids) => (y) { rows = Gather(table, ids) y = MatMul(rows, w) }",
        table=X.astype(np.float16),
        w=W.astype(np.float16),
    )
    session = Session(source)
    assert session.ours["MatMul"] == 1
    assert_same(session, source, rtol=2e-3, atol=2e-3, ids=np.arange(100))


@pytest.mark.parametrize("columns", [4, 3])
def test_4_bit_weights_are_claimed_whatever_their_rows(columns):
    source = model(
        "(float[1] x) => (float[2, N] y) { w = DequantizeLinear(codes, scale) y = Mul(x, w) }",
        codes=helper.make_tensor("", TensorProto.INT4, [2, columns], range(-3, 2 * columns - 3)),
        scale=np.float32(0.5),
    )
    session = Session(source, claim="all")
    assert not session.theirs
    assert_same(session, source, x=noise(1))


LOGGED = """
    import sys
    from sessions import *
    source = model("(float[4] x) => (float[4] y) { y = Hardmax(x) }")
    Session(source, settings=options(log_severity_level=int(sys.argv[1])))(x=noise(4))
"""


def test_the_log_says_what_was_left_and_why():
    _, log = in_new_process(LOGGED, "1")
    assert "Tenon claims 0 of the graph's 1 nodes for 'onednn', in 0 partitions" in log
    assert "Tenon leaves 1 Hardmax ('Hardmax #0'): 'onednn' would leave it to reference" in log


def test_the_log_warns_if_nothing_is_claimed_and_obeys_the_sessions_level():
    (line,) = [line for line in in_new_process(LOGGED, "-1")[1].splitlines() if "Tenon" in line]
    assert "Tenon runs no node of this model" in line
    assert "Tenon" not in in_new_process(LOGGED, "3")[1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"backend": "absent"}, "absent"),
        ({"claim": "most"}, "'best' or 'all', not 'most'"),
        ({"bakend": "onednn"}, "no option 'bakend'"),
        ({"plugin": "absent.so"}, "absent.so"),
    ],
)
def test_a_wrong_option_is_an_error(given, message):
    with pytest.raises(Exception, match=message):
        Session(around("b = Relu(a)"), **given)
