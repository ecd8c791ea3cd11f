"""Branches and loops."""

import os
import signal
import threading

import numpy as np
import pytest
import tenon
from numpy.testing import assert_allclose
from tenon import ops

X = np.array([[1, 2, 3], [4, 5, 6]], np.float32)


@pytest.fixture
def graph():
    return tenon.GraphBuilder()


def test_each_branch_captures_what_it_uses(each_backend, graph):
    flag = graph.input("flag", "bool", ())
    a, b, c = (graph.input(name, "float32") for name in "abc")
    y, z = graph.if_(flag, lambda: (ops.Sub(a, b), a), lambda: (ops.Sub(c, b), np.float32(0)))
    model = graph.build(y=ops.Add(y, 0.5), z=z)
    assert [each.item() for each in model(True, 10, 1, 100)] == [9.5, 10]
    assert [each.item() for each in model(False, 10, 1, 100)] == [99.5, 0]
    assert model.explain(True, 10, 1, 100)[0].placement == "control"


def test_a_branch_that_is_not_taken_does_not_run(graph):
    flag, x = graph.input("flag", "bool"), graph.input("x")
    model = graph.build(y=graph.if_(flag, lambda: ops.Sin(x), lambda: x))
    calls = []
    with tenon.register_kernel("Sin", lambda x: calls.append(x) or x):
        model(False, X)
        assert not calls
        model(True, X)
        assert calls


def test_a_loop_carries_values_and_stacks_items(each_backend, graph):
    x, limit = graph.input("x", "float32"), graph.input("limit", "int64", ())

    def body(turn, total):
        total = ops.Add(total, x)
        return ops.Less(ops.ReduceMax(total, keepdims=0), 20), total, ops.Mul(turn, 2)

    total, turns = graph.loop(body, x, limit=limit)
    model = graph.build(total=total, turns=turns)
    for limit, count in (100, 3), (2, 2), (0, 0):
        total, turns = model(X, limit)
        assert_allclose(total, (count + 1) * X)
        assert turns.tolist() == [0, 2, 4][:count]


def test_a_loop_starts_only_if_its_condition_holds(graph):
    start = graph.input("start", "bool")
    count = graph.loop(lambda turn, n: (True, ops.Add(n, 1)), 0, limit=5, condition=start)
    model = graph.build(count=count)
    assert (model(True).item(), model(False).item()) == (5, 0)


def test_a_capture_passes_through_the_bodies_between(graph):
    step = graph.input("step", "int64", ())

    def body(turn, n):
        is_odd = ops.Equal(ops.Mod(turn, 2), 1)
        return True, graph.if_(is_odd, lambda: ops.Add(n, step), lambda: ops.Mul(n, 2))

    assert graph.build(n=graph.loop(body, 1, limit=4))(10).item() == 34


def test_a_scan_goes_along_any_axis_in_either_direction(each_backend, graph):
    x = graph.input("x", "float32")

    def body(total, column):
        total = ops.Add(total, column)
        return total, total

    backwards = {"axes": [1], "reverse": [True], "stack_axes": [-1], "stack_reverse": [True]}
    total, sums = graph.scan(body, np.zeros(2, np.float32), over=[x], **backwards)
    model = graph.build(total=total, sums=sums, rows=graph.scan(ops.Relu, over=[x]))
    assert [each.tolist() for each in model(X)] == [[6, 15], [[6, 5, 3], [15, 11, 6]], X.tolist()]


@pytest.fixture
def endless(graph):
    start = graph.input("start", "int64")
    return graph.build(n=graph.loop(lambda turn, n: (True, ops.Add(n, 1)), start))


def test_a_timeout_ends_an_endless_loop(endless):
    with pytest.raises(tenon.DeadlineError), tenon.Cancellation(timeout=0.05):
        endless(0)


def test_ctrl_c_ends_an_endless_loop(endless):
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        endless(0)
    assert ops.Add(1, 1).item() == 2


def test_nesting_has_a_limit(graph):
    flag = graph.input("flag", "bool")

    def nest(depth):
        return graph.if_(flag, lambda: nest(depth - 1), lambda: 0) if depth else 1

    with pytest.raises(tenon.UnsupportedError, match="32 deep"):
        nest(40)
    assert graph.build(y=nest(32))(True).item() == 1


def use_after_body(graph, x):
    inner = []
    graph.if_(x, lambda: inner.append(ops.Not(x)) or x, lambda: x)
    return ops.Not(inner[0])


@pytest.mark.parametrize(
    ("misuse", "error", "text"),
    [
        (use_after_body, ValueError, "belongs to a body"),
        (lambda g, x: g.if_(x, lambda: x, lambda: (x, x)), ValueError, "1 and 2 values"),
        (lambda g, x: g.if_(x, lambda: None, lambda: x), TypeError, "gave None"),
        (
            lambda g, x: g.if_(x, lambda: g.input("y"), lambda: x),
            tenon.Error,
            "cannot add an input",
        ),
        (lambda g, x: g.if_(x, g.build, lambda: x), tenon.Error, "inside one of its bodies"),
        (lambda g, x: g.loop(lambda turn, n: n, x), ValueError, "whether to go on"),
        (lambda g, x: g.scan(ops.Not, over=x), TypeError, "list of the tensors"),
        (lambda g, x: g.scan(lambda: x, over=[]), ValueError, "a tensor to scan"),
        (lambda g, x: g.scan(ops.Not, over=[x], axes=[0, 0]), ValueError, "'axes' needs 1"),
    ],
)
def test_a_misuse_is_named_and_leaves_the_builder_usable(graph, misuse, error, text):
    x = graph.input("x", "bool")
    with pytest.raises(error, match=text):
        misuse(graph, x)
    assert graph.build(y=ops.Not(x))(True).item() is False
