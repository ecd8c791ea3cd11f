"""Plugins inside sessions: their own ops, old builds, and replacing them."""

import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import tenon
from sessions import (
    BUILD,
    HOST,
    ROOT,
    Session,
    assert_same,
    fixture,
    in_new_process,
    model,
    noise,
    options,
)

X = np.float32([1, -2, 3])
SCALE = model(
    "(float[N] x) => (float[N] y) { a = demo.Scale<offset = 1.0>(x) y = Hardmax(a) }",
    domains=["demo"],
)


@pytest.fixture
def scale():
    tenon.load_plugin(fixture("python_scale_2"))
    yield model(
        "(float[N] x) => (float[N] y) { y = demo.Scale<offset = 1.0>(x) }", domains=["demo"]
    )
    tenon.unload_plugin("scale")


def test_a_plugins_op_is_claimed_however_small_its_island(scale):
    session = Session(SCALE)
    assert (session.ours, session.theirs) == ({"Scale": 1}, {"Hardmax": 1})
    np.testing.assert_equal(session(x=X), [0, 0, 1])


def test_a_plugins_op_works_if_the_provider_is_chosen_by_device(scale):
    settings = options()
    settings.add_provider_for_devices(
        [d for d in onnxruntime.get_ep_devices() if d.ep_name == HOST], {}
    )
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(scale.SerializeToString(), settings)
    np.testing.assert_equal(session.run(None, {"x": X})[0], 2 * X + 1)


def test_one_set_of_options_serves_many_sessions_and_domains_that_come_later(scale):
    settings = options()
    for _ in range(3):
        session = Session(scale, settings=settings)
        assert session.ours == {"Scale": 1}
        np.testing.assert_equal(session(x=X), 2 * X + 1)
    late = tenon.register_op("later.Negate", ["X"], decompose=tenon.ops.Neg)
    source = model("(float[3] x) => (float[3] y) { y = later.Negate(x) }", domains=["later"])
    np.testing.assert_equal(Session(source, settings=settings)(x=X), -X)
    late.remove()


def test_a_replacement_takes_effect_in_a_session_that_exists(scale):
    session = Session(scale)
    assert session.ours == {"Scale": 1}
    np.testing.assert_equal(session(x=X), 2 * X + 1)
    tenon.replace_plugin(fixture("python_scale_3"))
    np.testing.assert_equal(session(x=X), 3 * X + 1)
    tenon.rollback_plugin("scale")
    np.testing.assert_equal(session(x=X), 2 * X + 1)


def test_a_session_says_which_op_has_gone_and_works_when_it_is_back(scale):
    session = Session(scale)
    assert session.ours == {"Scale": 1}
    tenon.unload_plugin("scale")
    with pytest.raises(Exception, match=r"Tenon: .*demo\.Scale"):
        session(x=X)
    tenon.load_plugin(fixture("python_scale_3"))
    np.testing.assert_equal(session(x=X), 3 * X + 1)


def test_a_kernel_in_python_takes_effect_in_a_session_that_exists():
    session = Session(model("(float[3] x) => (float[3] y) { y = Relu(x) }"))
    assert session.ours == {"Relu": 1}
    kernel = tenon.register_kernel("Relu", np.abs, backend="onednn")
    np.testing.assert_equal(session(x=X), [1, 2, 3])
    kernel.remove()
    np.testing.assert_equal(session(x=X), [1, 0, 3])


@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_an_ops_outputs_have_the_types_that_it_infers(name, dtype):
    source = model(
        f"({name}[3, 3] a, {name}[3, 1] b) => (y) {{ x = linalg.Solve(a, b) y = Identity(x) }}",
        domains=["linalg"],
    )
    session = Session(source, plugin=BUILD / "examples/plugins/linalg.so")
    assert session.ours == {"Solve": 1}
    assert session(a=np.eye(3, dtype=dtype), b=noise(3, 1, dtype=dtype)).dtype == dtype


@pytest.mark.parametrize("dtype", [np.float32, np.int8])
def test_an_ops_output_may_follow_its_second_input_in_any_domain_but_onnxs(dtype):
    lookup = tenon.register_op(
        "ai.onnx.contrib.Lookup",
        [tenon.Port("ids", dtypes=["int64"]), "table"],
        infer=lambda ids, table: tenon.TensorSpec(table.dtype, (*ids.shape, *table.shape[1:])),
        decompose=lambda ids, table: tenon.ops.Gather(table, ids),
    )
    text = "(int64[1] ids) => (y) { y = ai.onnx.contrib.Lookup(ids, table) }"
    session = Session(model(text, domains=["ai.onnx.contrib"], table=X.astype(dtype)))
    assert session.ours == {"Lookup": 1}
    np.testing.assert_equal(session(ids=np.array([2])), np.array([3], dtype), strict=True)
    lookup.remove()


def test_onnx_runtimes_own_choice_is_the_provider_of_host_memory():
    settings = options()
    settings.set_provider_selection_policy(onnxruntime.OrtExecutionProviderDevicePolicy.DEFAULT)
    session = onnxruntime.InferenceSession(str(ROOT / "examples/model/shapes.onnx"), settings)
    assert session.get_providers()[0] == HOST


def test_a_device_of_1_0_runs_its_op():
    source = model("(float[N] x) => (float[N] y) { y = Abs(x) }")
    session = Session(source, plugin=fixture("frozen_device"), backend="slate")
    assert session.ours == {"Abs": 1}
    with tenon.profile() as profile:
        assert_same(session, source, x=X)
    assert [(e.op, e.plugin) for e in profile.entries if e.kind == "kernel"] == [
        ("Abs", "frozen_device")
    ]


def test_a_claim_hook_of_1_0_gets_its_region():
    source = model("(float[3] x) => (float[3] y) { a = Add(x, b) y = Relu(a) }", b=noise(3))
    session = Session(source, plugin=fixture("frozen_fuser"), backend="fuser")
    assert not session.theirs
    with tenon.profile() as profile:
        assert_same(session, source, x=X)
    assert [(e.plugin, e.nodes) for e in profile.entries] == [("frozen_fuser", 2)]


def test_ops_of_1_0_work_with_views_and_shapes_that_depend_on_data():
    source = model(
        "(float[N] x) => (float[K] y) { a = frozen.Backwards(x) y = frozen.Positives(a) }",
        domains=["frozen"],
    )
    session = Session(source, plugin=fixture("frozen_ops"))
    assert not session.theirs
    np.testing.assert_equal(session(x=X), [3, 1])
    tenon.unload_plugin("frozen_ops")


def test_an_isolated_plugins_crash_fails_one_run_and_the_session_goes_on():
    source = model("(float[N] x) => (float[N] y) { a = Neg(x) y = Add(a, a) }")
    session = Session(source, isolate=fixture("moody"), backend="moody")
    assert session.ours == {"Neg": 1, "Add": 1}
    with pytest.raises(Exception, match=r"'moody' crashed with SIGSEGV.*Neg"):
        session(x=np.float32([1001]))  # see tests/worker/moody.h
    np.testing.assert_equal(session(x=X), -2 * X)
    assert "moody.so" not in Path("/proc/self/maps").read_text()
    tenon.unload_plugin("moody")


def test_the_example_replaces_a_plugin_under_a_running_session():
    example = ROOT / "examples/onnxruntime/replace.py"
    code = f"import runpy; runpy.run_path({str(example)!r}, run_name='__main__')"
    printed, _ = in_new_process(code, BUILD / "examples/hot")
    assert [line.split(",")[0] for line in printed.splitlines()] == [
        "median 1 gives 2500",
        "median 2 gives 2500",
    ]


def test_the_manuals_examples_run_and_print_what_their_comments_say():
    page = (ROOT / "docs/onnxruntime.md").read_text()
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    printed, log = in_new_process(f"import os\nos.chdir({str(ROOT)!r})\n{code}")
    assert printed.splitlines() == re.findall(r"^print\(.*\)  # (.*)$", code, re.MULTILINE)
    assert "Tenon runs no node" not in log
