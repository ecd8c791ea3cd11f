"""ONNX's node cases in ONNX Runtime, with the provider and without it.

Whatever ONNX Runtime passes alone must pass with the provider, and whatever it answers alone, right
or wrong, must not change. Each case runs as it is, and again with all inputs but the first as
constants, which is how real models have them.
"""

import ctypes
import sys
import warnings
from collections import Counter

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases
from sessions import CPU, Session

# The least that must run wholly in Tenon, so that a provider which claims nothing cannot pass.
LEAST_SHARE = {"all": 0.85, "best": 0.3}
ACCUMULATED = {"float64": 1e-12, "float32": 2e-5, "float16": 5e-3}  # as in docs/check.md


def as_array(value):
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return np.asarray(value) if isinstance(value, np.generic) else value


def is_narrow(value):
    """Of a type that NumPy has only through ml_dtypes."""
    return isinstance(value, np.ndarray) and value.dtype.type.__module__ == "ml_dtypes"


def to_ort(array):
    if not is_narrow(array):
        return onnxruntime.OrtValue.ortvalue_from_numpy(array)
    proto = numpy_helper.from_array(array)
    value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(array.shape, proto.data_type)
    ctypes.memmove(value.data_ptr(), proto.raw_data, len(proto.raw_data))
    return value


def from_ort(value):
    data = ctypes.string_at(value.data_ptr(), value.tensor_size_in_bytes())
    proto = helper.make_tensor("", value.element_type(), value.shape(), data, raw=True)
    return numpy_helper.to_array(proto)


def run(session, feeds, wanted):
    if not any(map(is_narrow, [*feeds.values(), *wanted])):
        return session.run(None, feeds)
    values = {name: to_ort(array) for name, array in feeds.items()}
    return list(map(from_ort, session.run_with_ort_values(None, values)))


def agree(got, wanted, case, is_rounded=False):
    """Within the case's tolerance. If `wanted` has rounding errors too, also within the kit's."""
    if isinstance(wanted, list):
        pairs = zip(got, wanted, strict=False)
        return len(got) == len(wanted) and all(agree(*pair, case, is_rounded) for pair in pairs)
    if not isinstance(wanted, np.ndarray) or not isinstance(got, np.ndarray):
        return got == wanted
    if wanted.dtype.kind in "OUiub":
        return np.array_equal(got, wanted)
    rtol = max(case.rtol, 2**-6) if wanted.dtype.name == "bfloat16" else case.rtol
    wide = wanted.astype(np.float64)
    largest = np.abs(wide[np.isfinite(wide)]).max(initial=1)
    atol = max(case.atol, is_rounded * ACCUMULATED.get(wanted.dtype.name, 0) * largest)
    return (got.shape, got.dtype) == (wanted.shape, wanted.dtype) and np.allclose(
        got.astype(np.float64), wide, rtol, atol, equal_nan=True
    )


def with_constants(model, feeds):
    frozen = onnx.ModelProto()
    frozen.CopyFrom(model)
    first, *rest = feeds
    del frozen.graph.input[1:]
    frozen.ir_version = max(frozen.ir_version, 4)
    frozen.graph.initializer.extend(numpy_helper.from_array(feeds[name], name) for name in rest)
    return frozen, {first: feeds[first]}


def is_random(model):
    ops = {"Bernoulli", "Multinomial", "RandomUniformLike", "RandomNormalLike", "RandomUniform"}
    return any(node.op_type in ops for node in model.graph.node)


def judge(case, model, feeds, wanted, counts):
    """Yields what is wrong."""
    try:
        alone = run(Session(model, CPU), feeds, wanted)
    except Exception:
        return
    passes = agree(alone, wanted, case)
    counts["passed alone"] += passes
    for claim in LEAST_SHARE:
        try:
            session = Session(model, claim=claim, backend="onednn")
            got = run(session, feeds, wanted)
        except Exception as error:
            yield f"{claim}: {error}"
            continue
        counts[claim] += passes and bool(session.ours) and not session.theirs
        if is_random(model):
            if session.ours:
                yield f"{claim}: it was claimed"
        elif not agree(got, wanted if passes else alone, case, is_rounded=not passes):
            yield f"{claim}: " + ("it fails" if passes else "it changes ONNX Runtime's answer")


def main():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    counts, faults = {"as they are": Counter(), "with constants": Counter()}, []
    for case in cases:
        inputs, wanted = (list(map(as_array, values)) for values in case.data_sets[0])
        feeds = {
            port.name: value for port, value in zip(case.model.graph.input, inputs, strict=False)
        }
        forms = {"as they are": (case.model, feeds)}
        if len(feeds) > 1 and all(isinstance(value, np.ndarray) for value in inputs):
            forms["with constants"] = with_constants(case.model, feeds)
        for form, (model, given) in forms.items():
            found = judge(case, model, given, wanted, counts[form])
            faults += [f"{case.name}, {form}, {fault}" for fault in found]
    print(f"{len(cases)} cases of ONNX {onnx.__version__}, ONNX Runtime {onnxruntime.__version__}")
    for form, count in counts.items():
        print(f"  {form}, {count['passed alone']} pass alone. Wholly in Tenon:", end="")
        print(f" {count['all']} with claim=all, {count['best']} by default")
    plain = counts["as they are"]
    for claim, share in LEAST_SHARE.items():
        if plain[claim] <= share * plain["passed alone"]:
            faults.append(f"too few run in Tenon with claim={claim}")
    sys.exit("\n".join(faults) or 0)


if __name__ == "__main__":
    main()
