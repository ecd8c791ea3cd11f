"""Loading and running models."""

import numpy as np
import pytest
import tenon
from numpy.testing import assert_allclose


@pytest.fixture
def model(files):
    return tenon.load_model(files.model)


@pytest.fixture
def sample(files):
    return np.load(files.sample)


def test_the_embedded_model_sees_the_triangle(each_backend, model, sample):
    assert np.argmax(model(sample)) == 2


def test_inputs_come_by_position_name_or_mapping(model, sample, files):
    expected = model(sample)
    for result in (
        model(image=sample),
        model({"image": sample}),
        model(sample.tolist()),
        model.run({"image": sample})["probabilities"],
        tenon.load_model(files.model.read_bytes())(sample),
    ):
        assert_allclose(result, expected)


def test_an_output_can_be_written_into_an_array(model, sample):
    target = np.zeros((1, 4), np.float32)
    model.run({"image": sample}, out={"probabilities": target})
    assert_allclose(target, model(sample))


def test_a_model_describes_its_ports(model):
    assert model.inputs == (tenon.ModelPort("image", "float32", ("batch", 3, 32, 32), False),)
    assert "probabilities: float32[batch, 4]" in repr(model)


def test_wrong_inputs_are_named(model, sample):
    with pytest.raises(TypeError, match="lacks the input 'image'"):
        model()
    with pytest.raises(TypeError, match="no input 'picture'"):
        model(picture=sample)
    with pytest.raises(tenon.InvalidArgumentError, match="float64"):
        model(sample.astype(np.float64))


def test_a_bad_file_raises_what_python_would(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        tenon.load_model(tmp_path / "absent.onnx")
    with pytest.raises(ValueError):
        tenon.load_model(b"no model")


def test_a_weight_is_taken_by_reference(each_backend, files, sample):
    weight, bias = np.zeros((4, 512), np.float32), np.float32([0, 0, 0, 0, 0, 0, 0, 99])[1::2]
    address = weight.ctypes.data
    model = tenon.load_model(files.model, weights={"10.weight": weight, "10.bias": bias})
    del weight, bias
    assert_allclose(model(sample), [[0, 0, 0, 1]], atol=1e-6)
    assert address in [each.numpy().ctypes.data for each in model.describe().constants.values()]


def test_a_wrong_weight_is_named(files):
    with pytest.raises(tenon.InvalidArgumentError, match="no weight named 'bias'"):
        tenon.load_model(files.model, weights={"bias": np.zeros(4, np.float32)})
    with pytest.raises(tenon.InvalidArgumentError, match=r"'10\.bias'.*float64\[4\]"):
        tenon.load_model(files.model.read_bytes(), weights={"10.bias": np.zeros(4)})


def test_explain_and_draw_show_the_placement(model, sample, tmp_path):
    with tenon.backend("onednn"):
        assert {node.backend for node in model.explain(sample) if node.op == "Conv"} == {"onednn"}
        nodes = model.explain(sample)
        assert {node.region is None for node in nodes} == {True, False}
        assert all((node.region is None) == (node.placement != "region") for node in nodes)
        model.draw(tmp_path / "plan.dot", sample)
    assert "digraph" in (tmp_path / "plan.dot").read_text()


def chain_of(*ops):
    """The bytes of a model that takes `v0` through those ops."""

    def field(number, content):
        data = content.encode() if isinstance(content, str) else content
        assert len(data) < 1 << 14
        return bytes([number << 3 | 2, len(data) & 127 | 128, len(data) >> 7]) + data

    graph = field(11, field(1, "v0")) + field(12, field(1, f"v{len(ops)}"))
    for index, op in enumerate(ops):
        domain, _, name = op.rpartition(".")
        ports = field(1, f"v{index}") + field(2, f"v{index + 1}")
        graph += field(1, ports + field(4, name) + field(7, domain))
    return field(7, graph) + field(8, b"\x10\x11") + field(8, field(1, "lab") + b"\x10\x01")


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros(2),
        lambda: np.zeros(4)[::-2],
        lambda: np.zeros(2, ">f8"),
        lambda: np.zeros(17, np.uint8)[1:].view(np.float64),
        lambda: [0.0, 0.0],
    ],
    ids=["dense", "strided", "byte-swapped", "unaligned", "list"],
)
def test_the_caller_sees_what_a_model_writes_to_its_input(make):
    argument = make()
    with (
        tenon.register_op("lab.Count", [tenon.Port("X", written=True)]),
        tenon.register_kernel("lab.Count", lambda x: np.add(x, 1, out=x)),
    ):
        counter = tenon.load_model(chain_of("Identity", "lab.Count"))
        assert [counter(argument).tolist() for _ in range(2)] == [[1, 1], [2, 2]]
    assert list(argument) == [2, 2]


def test_an_input_that_a_kernel_keeps_holds_the_values_that_it_saw(each_backend):
    kept = []
    with tenon.register_kernel("Sin", lambda x: kept.append(x) or x + 1):
        chain = tenon.load_model(chain_of("Relu", *["Sin", "Relu"] * 4))
        for start in 0, 10:
            assert chain(np.full(3, start, np.float32)).tolist() == [start + 4] * 3
    assert [each[0] for each in kept] == [0, 1, 2, 3, 10, 11, 12, 13]


def test_a_saved_model_loads_as_it_was(model, sample, tmp_path):
    model.save(tmp_path / "saved.onnx")
    again = tenon.load_model(tmp_path / "saved.onnx")
    assert (again.inputs, again.outputs) == (model.inputs, model.outputs)
    assert again(sample).tobytes() == model(sample).tobytes()
    with pytest.raises(tenon.Error, match="not a regular file"):
        model.save(tmp_path)


def two_outputs():
    graph = tenon.GraphBuilder()
    x = graph.input("x", "float32", [2])
    graph.output("bad", tenon.ops.Gather(x, [9]))
    graph.output("good", tenon.ops.Neg(x))
    return graph.build()


def test_only_the_outputs_that_are_asked_for_are_computed():
    model = two_outputs()
    results = model.run({"x": [1, 2]}, outputs=iter(["good"]))
    assert list(results) == ["good"]
    assert_allclose(results["good"], [-1, -2])
    with pytest.raises(tenon.InvalidArgumentError):
        model.run({"x": [1, 2]})
    with pytest.raises(TypeError, match=r"^the model has no output 'y'; it gives .bad"):
        model.run({"x": [1, 2]}, outputs=["y"])


def test_a_call_as_of_onnx_runtime_is_told_what_to_write(model, sample):
    with pytest.raises(TypeError, match=r"write run\(feeds\)"):
        model.run(None, {"image": sample})
    with pytest.raises(TypeError, match=r"write run\(feeds, outputs=\['y'\]\)"):
        model.run(["y"], {"image": sample})


def test_an_error_about_one_of_many_inputs_is_short():
    graph = tenon.GraphBuilder()
    graph.output("y", tenon.ops.Sum(*(graph.input(f"x{i}", "float32", [1]) for i in range(99))))
    with pytest.raises(TypeError, match=r"^the call lacks the input 'x1'.{,200}93 more.$"):
        graph.build()([1])
