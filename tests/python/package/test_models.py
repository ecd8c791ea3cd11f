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


def test_explain_and_draw_show_the_placement(model, sample, tmp_path):
    with tenon.backend("onednn"):
        assert {node.backend for node in model.explain(sample) if node.op == "Conv"} == {"onednn"}
        nodes = model.explain(sample)
        assert {node.region is None for node in nodes} == {True, False}
        assert all((node.region is None) == (node.placement != "region") for node in nodes)
        model.draw(tmp_path / "plan.dot", sample)
    assert "digraph" in (tmp_path / "plan.dot").read_text()
