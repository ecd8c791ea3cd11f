"""Plugins, flags, logs and the tracker."""

import json
import logging
import queue
import shutil

import numpy as np
import pytest
import tenon
from tenon import ops

ONE = np.ones(1, np.float32)


@pytest.fixture
def doubler(files):
    tenon.load_plugin(files.doubler)
    yield ops.demo.Scale
    tenon.unload_plugin("scale")
    assert "demo" not in dir(ops) and not hasattr(ops, "demo")


def test_a_plugin_is_replaced_and_rolled_back(doubler, files):
    assert doubler(ONE, offset=10).item() == 12
    tenon.replace_plugin(files.tripler)
    assert doubler(ONE).item() == 3
    tenon.rollback_plugin("scale")
    assert doubler(ONE).item() == 2
    assert ("scale", "loaded") in {(each.name, each.state) for each in tenon.plugins()}


def test_a_bad_plugin_raises(doubler, files, tmp_path):
    with pytest.raises(FileNotFoundError):
        tenon.load_plugin(tmp_path / "absent.so")
    for refused in (files.sample, files.tripler):
        with pytest.raises(tenon.PluginError, match=refused.name):
            tenon.load_plugin(refused)


def test_a_watcher_follows_its_folder(files, tmp_path):
    events = queue.Queue()
    target = tmp_path / "scale.so"
    with tenon.watch(tmp_path, events.put):
        for source, outcome, value in [
            (files.doubler, "loaded", 2),
            (files.tripler, "replaced", 3),
        ]:
            shutil.copyfile(source, target)
            assert events.get(timeout=60) == tenon.WatchEvent(outcome, str(target), "scale", "")
            assert ops.demo.Scale(ONE).item() == value
        target.unlink()
        assert events.get(timeout=60).outcome == "unloaded"
    assert not hasattr(ops, "demo")


def test_an_entry_point_makes_a_plugin_found(files, tmp_path, script):
    (tmp_path / "acme/native").mkdir(parents=True)
    (tmp_path / "acme/__init__.py").write_text("raise SystemExit('imported')")
    shutil.copy(files.doubler, tmp_path / "acme/native")
    (tmp_path / "acme-1.dist-info").mkdir()
    (tmp_path / "acme-1.dist-info/METADATA").write_text("Name: acme\nVersion: 1\n")
    entries = "[tenon.plugins]\nacme = acme.native\nbroken = absent\n"
    (tmp_path / "acme-1.dist-info/entry_points.txt").write_text(entries)
    warning, result = script("""
        import logging, sys
        logging.basicConfig(stream=sys.stdout)
        import tenon
        print(tenon.ops.demo.Scale(4).item())
    """).splitlines()
    assert "'absent' is no installed package" in warning and result == "8.0"


def test_logs_go_to_logging(doubler, caplog):
    with caplog.at_level(logging.INFO, "tenon"):
        doubler(ONE)
    assert ("tenon", logging.INFO, "scale: scaled by 2") in caplog.record_tuples


def test_a_flag_takes_effect_at_once():
    tenon.current_threads()
    tenon.set_flag("cpu.threads", 5)
    try:
        assert tenon.current_threads() == tenon.flags()["cpu.threads"].value == 5
    finally:
        tenon.set_flag("cpu.threads", 0)
    assert tenon.flags()["call.fallback"].value is True
    with pytest.raises(tenon.NotFoundError, match=r"cpu\.threads"):
        tenon.set_flag("cpu.thread", 1)


def test_fallback_is_counted_and_can_be_forbidden(toy):
    before = tenon.counters().fallbacks
    with tenon.backend(toy):
        with tenon.backend(fallback=False), pytest.raises(tenon.UnsupportedError, match="Sqrt"):
            ops.Sqrt(ONE)
        assert ops.Sqrt(ONE).item() == 1
    assert tenon.counters().fallbacks == before + 1


def test_a_backend_that_cannot_be_had_raises_on_entry(toy):
    before = tenon.current_backend()
    for name, error in [("absent", tenon.NotFoundError), ("toy:9", tenon.DeviceError)]:
        with pytest.raises(error), tenon.backend(name):
            pytest.fail("entered")
    assert tenon.current_backend() == before


def test_weights_cross_to_a_device_once(toy):
    weights = tenon.tensor(np.ones(100), "float32")
    with tenon.backend(toy):
        before = tenon.memory()["toy:0"]
        for _ in range(3):
            ops.Relu(weights)
    after = tenon.memory()["toy:0"]
    assert (after.transfers_in - before.transfers_in, after.bytes_in - before.bytes_in) == (1, 400)


def test_the_hook_hears_a_tensors_life(toy):
    events = []
    with tenon.register_hook(events.append), tenon.backend(toy):
        result = ops.Relu(ONE)
        storage = result.storage
        result.item()
        del result
    heard = len(events)
    own = [event for event in events if event.storage == storage]
    assert [event.kind for event in own] == ["create", "transfer", "drop", "dispose"]
    assert own[0] == tenon.TrackerEvent(
        "create", storage, 4, "toy:0", None, "Relu", "toy", "float32", (1,)
    )
    ops.Relu(ONE)
    assert len(events) == heard


def test_a_trace_lists_the_kernels(tmp_path):
    with pytest.raises(tenon.Error), tenon.trace(tmp_path / "absent/trace.json"):
        ops.Abs(ONE)
    with tenon.trace(tmp_path / "trace.json"):
        ops.Sqrt(ONE)
    names = {
        event["name"] for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    }
    assert "Sqrt" in names and "Abs" not in names
