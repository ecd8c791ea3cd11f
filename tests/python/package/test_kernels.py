"""Ops and kernels that are written in Python."""

import gc
import inspect
import weakref

import numpy as np
import pytest
import tenon
from numpy.testing import assert_allclose
from tenon import Attribute, Port, TensorSpec, ops

X = np.array([-1, 0, 2], np.float32)


def test_a_new_op_is_callable_at_once_and_gone_when_removed(each_backend):
    with tenon.register_op("lab.Shift", ["X"], attributes={"by": 1.0}, doc="Adds."):

        @tenon.kernel("lab.Shift")
        def shift(x, by):
            return x + by

        with shift:
            assert ops.lab.Shift(X).tolist() == shift(X, 1).tolist() == [0, 1, 3]
            assert ops.lab.Shift(X, by=2).tolist() == [1, 2, 4]
            assert inspect.signature(ops.lab.Shift).parameters["by"].default == 1
            assert dir(ops.lab) == ["Shift"]
    assert not hasattr(ops, "lab")


def test_a_redefined_op_is_followed_by_its_old_handle():
    with tenon.register_op("lab.F", ["X"]), tenon.register_kernel("lab.F", lambda x: x):
        handle = ops.lab.F
        assert handle(X).shape == (3,)
    with tenon.register_op("lab.F", ["X"], ["A", "B"]), tenon.register_kernel("lab.F", np.modf):
        assert len(handle(X)) == 2


def test_defining_an_op_again_replaces_it_unless_a_plugin_owns_it():
    tenon.register_op("lab.G", ["X"])
    tenon.register_op("lab.G", ["X"], doc="Again.")
    assert ops.lab.G.schema.doc == "Again."
    with tenon.register_op("lab.G", ["A", "B"]):
        assert [port.name for port in ops.lab.G.schema.inputs] == ["A", "B"]
    assert not hasattr(ops, "lab")
    with pytest.raises(tenon.PluginError, match="reference"):
        tenon.register_op("Relu", ["A", "B"])


def test_infer_sets_types_and_shapes():
    def infer(x, *, times):
        return TensorSpec(np.int32, (x.shape[0] * times,))

    times = Attribute("times", "int", required=True)
    with (
        tenon.register_op("lab.Signs", ["X"], attributes=[times], infer=infer),
        tenon.register_kernel("lab.Signs", lambda x, times: np.tile(x > 0, times)),
    ):
        result = ops.lab.Signs(X, times=2)
    assert (result.dtype, result.tolist()) == ("int32", [0, 0, 1, 0, 0, 1])


def test_a_dynamic_op_takes_its_size_from_the_kernel():
    with (
        tenon.register_op("lab.Positive", ["X"], dynamic=True, infer=lambda x: (x.dtype, (-1,))),
        tenon.register_kernel("lab.Positive", lambda x: x[x > 0]),
    ):
        assert ops.lab.Positive(X).tolist() == [2]
        assert ops.lab.Positive(X - 5).tolist() == []


def test_a_written_input_is_updated_in_place():
    array = X.copy()
    with (
        tenon.register_op("lab.Fill", [Port("X", written=True)], [], pure=False),
        tenon.register_kernel("lab.Fill", lambda x: x.fill(4)),
    ):
        assert ops.lab.Fill(array) is None
    assert array.tolist() == [4, 4, 4]


def test_a_kernel_gets_absent_inputs_and_those_that_infer_reads():
    with tenon.register_kernel("Clip", lambda x, low, high: np.full(3, low is None) * high):
        assert ops.Clip(X, max=3).tolist() == [3, 3, 3]
    with tenon.register_kernel("CumSum", lambda x, axis, **_: x + axis):
        assert ops.CumSum(X, -1).tolist() == [-2, -1, 1]


def test_a_kernel_serves_only_its_types():
    with tenon.register_kernel("Neg", lambda x: x, dtypes=[np.float64]):
        assert ops.Neg(np.ones(1)).item() == 1
        assert ops.Neg(np.ones(1, np.float32)).item() == -1


@pytest.mark.parametrize("backend", ["onednn", "reference"])
def test_a_kernel_serves_a_model_and_may_call_ops(files, backend):
    model, sample = tenon.load_model(files.model), np.load(files.sample)
    kept = []

    def relu(x):
        kept.append(x)
        with tenon.backend("reference"):
            return ops.Max(x, 0)

    with tenon.backend(backend):
        expected = model(sample)
        with tenon.register_kernel("Relu", relu):
            assert_allclose(model(sample), expected, rtol=1e-3)
            model(np.repeat(sample, 64, axis=0))
        assert tenon.current_backend() == backend
    del model
    assert kept and all(len(x.tobytes()) == x.nbytes for x in kept)  # stale, but still there


def write_to_input(x):
    x[0] = 1


@pytest.mark.parametrize(
    ("function", "cause", "text"),
    [
        (lambda x: 1 / 0, ZeroDivisionError, "division by zero"),
        (lambda x: x[:2], ValueError, r"must have the shape \(3,\)"),
        (lambda x: None, TypeError, "returned None"),
        (write_to_input, ValueError, "read-only"),
    ],
)
def test_a_kernels_exception_is_the_cause_of_the_failure(function, cause, text):
    with tenon.register_kernel("Relu", function), pytest.raises(tenon.Error, match=text) as raised:
        ops.Relu(X)
    assert isinstance(raised.value.__cause__, cause)
    assert ops.Relu(X).tolist() == [0, 0, 2]


def test_an_interrupt_passes_through_a_kernel():
    def interrupted(x):
        raise KeyboardInterrupt

    with tenon.register_kernel("Relu", interrupted), pytest.raises(KeyboardInterrupt):
        ops.Relu(X)


def test_endless_recursion_is_an_error():
    with tenon.register_kernel("Relu", ops.Relu), pytest.raises(tenon.Error):
        ops.Relu(X)


def test_a_device_takes_no_python_kernel(toy):
    with pytest.raises(tenon.UnsupportedError, match="host memory"):
        tenon.register_kernel("Relu", abs, backend=toy)


def test_a_removed_kernels_function_is_let_go():
    def function(x):
        return x

    alive = weakref.ref(function)
    with tenon.register_kernel("Relu", function):
        ops.Relu(X)
    del function
    gc.collect()
    assert alive() is None


@pytest.fixture
def heard():
    """What the kernel of lab.Named has been given."""
    attributes = [
        tenon.Attribute("names", "strings"),
        tenon.Attribute("modes", "strings", choices=("up", "down")),
    ]
    given = {}
    with (
        tenon.register_op("lab.Named", ["X"], attributes=attributes),
        tenon.register_kernel("lab.Named", lambda x, **named: given.update(named) or x),
    ):
        assert ops.lab.Named.schema.attributes == tuple(attributes)
        yield given


@pytest.mark.parametrize("names", [(), ("",), ("a", "", "b|c", "\u00e9\udcff"), None], ids=ascii)
def test_a_list_of_strings_reaches_a_kernel_from_a_call_and_from_a_graph(heard, names):
    ops.lab.Named(X, names=names, modes=["up", "down"])
    assert heard == {"names": names, "modes": ("up", "down")}
    graph = tenon.GraphBuilder()
    model = graph.build(y=ops.lab.Named(graph.input("x"), names=names))
    model(X)
    assert heard == {"names": names, "modes": None}
    assert model.describe().nodes[0].attributes.get("names") == names


@pytest.mark.parametrize(
    ("attributes", "error", "text"),
    [
        ({"names": "abc"}, TypeError, "takes strings"),
        ({"names": [1]}, TypeError, "takes strings"),
        ({"names": ["a\0b"]}, ValueError, "null character"),
        ({"modes": ["up", "left"]}, tenon.InvalidArgumentError, "left"),
    ],
)
def test_a_wrong_list_of_strings_is_named(heard, attributes, error, text):
    with pytest.raises(error, match=text):
        ops.lab.Named(X, **attributes)


def test_a_list_of_strings_has_no_default():
    for attributes in {"names": ["a"]}, [tenon.Attribute("names", "strings", ["a"])]:
        with pytest.raises(TypeError, match="no default"):
            tenon.register_op("lab.Named", ["X"], attributes=attributes)
