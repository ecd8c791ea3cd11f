"""Text from plugins, models and file names never raises, and is plain where people read it."""

import dataclasses
import os
import queue
import shutil

import numpy as np
import pytest
import tenon

X = np.ones(2, np.float32)


def assert_plain(text):
    assert "[2J" in text
    assert "\nforged" not in text
    assert text.replace("\n", "").isprintable()


def assert_encodes(record):
    for name, value in dataclasses.asdict(record).items():
        if isinstance(value, str) and name != "path":
            value.encode()


@pytest.fixture
def unruly(files):
    tenon.load_plugin(files.unruly)
    yield
    tenon.unload_plugin("unruly")


def test_a_plugins_messages_and_help_are_plain(unruly, files, caplog):
    with tenon.backend("unruly"), pytest.raises(tenon.Error) as failed:
        tenon.ops.Exp(X)
    with pytest.raises(tenon.PluginError) as refused:
        tenon.load_plugin(files.misnamed)
    with pytest.raises(TypeError) as lacking:
        tenon.ops.unruly.Copy()
    for text in failed.value, refused.value, lacking.value, caplog.text:
        assert_plain(str(text))
    assert_plain(tenon.ops.unruly.Copy.__doc__)


def test_what_a_plugin_says_of_itself_can_be_printed(unruly):
    with tenon.backend("unruly"):
        candidates = tenon.ops.Neg.explain(X)
    described = [*tenon.backends().values(), *tenon.flags().values()]
    for record in *tenon.plugins(), *tenon.kernels("unruly"), *described, *candidates:
        assert_encodes(record)
    assert "\x1b[2J" in tenon.backends()["unruly"].doc
    assert "\\xff" in tenon.backends()["unruly"].doc


def test_an_attribute_of_any_name_and_value_can_be_given(unruly):
    op = tenon.ops.unruly.Copy
    keyword = list(op.__signature__.parameters)[1]
    (attribute,) = op.schema.attributes
    with tenon.backend("unruly"):
        assert op(X, **{keyword: attribute.default}).tolist() == [1, 1]


def test_a_path_keeps_its_bytes(files, tmp_path):
    path = tmp_path / os.fsdecode(b"\x1b[2J\xff.so")
    with pytest.raises(tenon.MissingFileError) as missing:
        tenon.load_plugin(path)
    assert_plain(str(missing.value))
    shutil.copy(files.unruly, path)
    events = queue.Queue()
    with tenon.watch(tmp_path, events.put):
        assert os.path.samefile(events.get(timeout=60).path, path)
    (found,) = (each for each in tenon.plugins() if each.name == "unruly")
    tenon.unload_plugin("unruly")
    assert os.path.samefile(found.path, path)


def test_a_models_names_are_plain(files):
    # Names of the same length leave the file well formed.
    data = files.model.read_bytes().replace(b"image", b"\xff\x1b[2J")
    model = tenon.load_model(data.replace(b"probabilities", b"\xe2\x80\xae\xc2\x9b\xff\nforged"))
    assert_plain(repr(model))
    with pytest.raises(TypeError) as lacking:
        model()
    with pytest.raises(tenon.InvalidArgumentError) as wrong:
        model(X)
    assert_plain(str(lacking.value))
    assert_plain(str(wrong.value))
    results = model.run({model.inputs[0].name: np.load(files.sample)})
    assert list(results) == ["\u202e\x9b\\xff\nforged"]
