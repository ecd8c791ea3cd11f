"""A plugin's ops under torch.ops.tenon."""

import numpy as np
import pytest
import tenon
import tenon.torch
import torch

ops = torch.ops.tenon


@pytest.fixture(scope="module", autouse=True)
def plugins(files):
    paths = {
        "scale": files.doubler,
        "linalg": files.build / "examples/plugins/linalg.so",
        "frozen_ops": files.build / "tests/fixtures/python_1_0_ops.so",
    }
    for path in paths.values():
        tenon.load_plugin(path)
    ops.frozen.Learn()  # an op with effects alone: it adds the kernel of frozen.Increment
    yield
    for name in paths:
        tenon.unload_plugin(name)


CALLS = {
    "an attribute": lambda: (ops.demo.Scale, [torch.rand(2, 3).t()], {"offset": 1.5}),
    "two inputs": lambda: (ops.linalg.Solve, [torch.eye(4) * 2, torch.rand(4, 3)], {}),
    "a view": lambda: (ops.frozen.Backwards, [torch.rand(5)], {}),
    "an open size": lambda: (ops.frozen.Positives, [torch.randn(9)], {}),
    "a written input": lambda: (ops.frozen.Increment, [torch.rand(5)], {}),
    "any number of inputs": lambda: (
        ops.Concat,
        [[torch.rand(2, 3), torch.rand(4, 3)]],
        {"axis": 0},
    ),
    "an optional input": lambda: (
        ops.Conv,
        [torch.rand(2, 3, 9), torch.rand(4, 3, 2)],
        {"strides": [2]},
    ),
    "several outputs": lambda: (ops.DynamicQuantizeLinear, [torch.rand(2, 3)], {}),
    "a list of outputs": lambda: (ops.Split, [torch.rand(6, 2)], {"outputs": 3}),
}


@pytest.mark.parametrize("name", CALLS)
def test_they_pass_opcheck(name):
    op, inputs, attributes = CALLS[name]()
    assert set(torch.library.opcheck(op, inputs, attributes).values()) == {"SUCCESS"}


def test_every_schema_has_a_signature():
    for name in dir(ops):
        assert getattr(ops, name).overloads()


def test_eager_calls_follow_the_plugin(files):
    x = torch.rand(3)
    assert ops.demo.Scale(x, offset=1).equal(x * 2 + 1)
    tenon.replace_plugin(files.tripler)
    assert ops.demo.Scale(x).equal(x * 3)
    tenon.rollback_plugin("scale")


def test_an_op_may_arrive_later_and_be_defined_anew():
    assert not hasattr(ops.demo, "Shift")
    with (
        tenon.register_op("demo.Shift", ["X"]),
        tenon.register_kernel("demo.Shift", lambda x: x + 1),
    ):
        assert ops.demo.Shift(torch.ones(1)).item() == 2
    with pytest.raises(tenon.NotFoundError, match=r"demo\.Shift"):
        ops.demo.Shift(torch.ones(1))
    with (
        tenon.register_op("demo.Shift", ["X"], attributes={"by": 2.0}),
        tenon.register_kernel("demo.Shift", lambda x, by: x + np.float32(by)),
    ):
        assert ops.demo.Shift(torch.ones(1), by=5).item() == 6


def test_they_join_the_graph_around_them_for_all_sizes(compiled):
    def model(a, b):
        return ops.Concat([ops.linalg.Solve(a + 1, b), ops.demo.Scale(b)], axis=0).relu()

    fast = compiled(model, dynamic=True)
    with tenon.torch.explaining() as explanation:
        for size in range(4, 9):
            inputs = torch.eye(size), torch.rand(size, 3)
            torch.testing.assert_close(fast(*inputs), model(*inputs))
    (segment,) = explanation.segments
    assert [node.op for node in segment] == ["Add", "linalg.Solve", "demo.Scale", "Concat", "Relu"]


def test_a_size_that_follows_no_line_is_still_right(compiled):
    def model(x):
        return ops.MaxPool(x, kernel_shape=[2], strides=[2]).flatten()

    fast = compiled(model, dynamic=True)
    for size in 8, 9, 10:
        x = torch.rand(2, 3, size)
        torch.testing.assert_close(fast(x), model(x))


def test_a_written_input_is_written_in_a_compiled_graph(agrees):
    def model(x):
        ops.frozen.Increment(x)
        return x * 2

    agrees(model, torch.rand(4))


@pytest.mark.parametrize("fullgraph", [False, True])
def test_a_size_may_depend_on_the_data(agrees, fullgraph):
    agrees(lambda x: ops.frozen.Positives(x - 0.5) * 2, torch.rand(9), fullgraph=fullgraph)


def test_they_work_under_another_compiler():
    x = torch.rand(3)
    assert torch.compile(lambda x: ops.demo.Scale(x + 1), backend="aot_eager")(x).equal((x + 1) * 2)


def test_a_gradient_through_one_is_an_error():
    with torch.enable_grad(), pytest.raises(RuntimeError, match="no autograd formula"):
        ops.demo.Scale(torch.ones(2, requires_grad=True)).sum().backward()
