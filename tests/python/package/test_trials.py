"""Trials and isolated plugins."""

import queue
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import tenon
from tenon import ops

X = np.float32([-1, 3])
CRASH = np.float32([1001])  # see tests/worker/moody.h


def plugin(name):
    return next(each for each in tenon.plugins() if each.name == name and each.state == "loaded")


@pytest.fixture
def patch(files):
    """Loads a slow Relu, and gives the file of another build of it."""

    def build(name):
        return files.build / f"tests/fixtures/patch_{name}.so"

    tenon.load_plugin(build("incumbent"))
    with tenon.backend("reference"):
        yield build
    tenon.unload_plugin("patch")


def serve_until(is_done):
    deadline = time.monotonic() + 120
    while not is_done():
        np.testing.assert_equal(ops.Relu(X).numpy(), [0, 3])
        assert time.monotonic() < deadline


def policy(folder, **more):
    return tenon.TrialPolicy(sample_rate=1, samples=3, speedup=0.01, case_folder=folder, **more)


@pytest.mark.parametrize(("build", "verdict"), [("wrong", "wrong"), ("crashing", "crashed")])
def test_a_bad_candidate_is_turned_away_with_a_case(patch, tmp_path, build, verdict):
    heard = []
    before = tenon.counters().rejections
    with tenon.trial(patch(build), policy(tmp_path), heard.append) as trial:
        serve_until(lambda: heard)
        assert [status.verdict for status in (*heard, trial.wait())] == [verdict, verdict]
    assert Path(heard[0].case).is_relative_to(tmp_path)
    assert list(Path(heard[0].case).rglob("model.onnx"))
    assert plugin("patch").version == "incumbent"
    assert tenon.counters().rejections == before + 1
    assert tenon.trials() == []


def test_a_candidate_waits_for_samples_and_then_for_its_promotion(patch, tmp_path):
    with tenon.trial(patch("right"), policy(tmp_path, promote=False, isolate=True)) as trial:
        with pytest.raises(tenon.DeadlineError, match="waiting"):
            trial.wait(0.1)
        with pytest.raises(tenon.Error, match="is waiting"):
            trial.promote()
        serve_until(lambda: trial.status().verdict != "waiting")
        assert (trial.wait().verdict, plugin("patch").version) == ("passed", "incumbent")
        trial.promote()
        assert trial.status().verdict == "promoted"
    assert (plugin("patch").version, plugin("patch").isolated) == ("right", True)
    np.testing.assert_equal(ops.Relu(X).numpy(), [0, 3])


def test_a_watched_folder_tries_each_file(patch, tmp_path):
    events = queue.Queue()
    (tmp_path / "inbox").mkdir()
    with tenon.watch(tmp_path / "inbox", events.put, trials=policy(tmp_path)):
        for build, outcome, verdict in [
            ("wrong", "refused", "wrong"),
            ("right", "replaced", "promoted"),
        ]:
            shutil.copyfile(patch(build), tmp_path / "inbox/patch.so")
            assert events.get(timeout=60).outcome == "on trial"
            serve_until(events.qsize)
            event = events.get()
            assert (event.outcome, event.plugin, event.verdict) == (outcome, "patch", verdict)
            assert bool(event.case) == (verdict == "wrong")
    assert plugin("patch").version == "right"


def test_what_is_no_candidate_or_no_policy_is_refused(patch, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.so"):
        tenon.trial(tmp_path / "absent.so")
    with pytest.raises(tenon.InvalidArgumentError, match="samples must be above 0"):
        tenon.TrialPolicy(samples=0)
    with pytest.raises(tenon.InvalidArgumentError, match="rate"):
        tenon.trial(patch("right"), tenon.TrialPolicy(sample_rate=2))


def test_an_isolated_plugins_crash_is_an_exception_and_it_comes_back(files):
    tenon.isolate_plugin(files.build / "tests/fixtures/moody.so")
    first = plugin("moody").worker
    with tenon.backend("moody"):
        with pytest.raises(tenon.WorkerLostError, match=r"Neg.*'moody'.*SIGSEGV"):
            ops.Neg(CRASH)
        np.testing.assert_equal(ops.moody.Positives(X).numpy(), [3])
    assert plugin("moody").worker not in (0, first)
    assert "moody.so" not in Path("/proc/self/maps").read_text()
    tenon.unload_plugin("moody")


def test_a_watched_folder_isolates_what_it_finds(files, tmp_path):
    shutil.copyfile(files.doubler, tmp_path / "scale.so")
    with tenon.watch(tmp_path, isolate=True):
        assert plugin("scale").isolated
        assert ops.demo.Scale(4.0).item() == 8
    tenon.unload_plugin("scale")


def test_the_workbench_isolates_what_this_process_does(files, patch):
    tenon.isolate_plugin(patch("crashing"))
    with pytest.raises(tenon.Error, match="the worker of 'patch' crashed"):
        tenon.bench(files.model, [np.load(files.sample)])
