"""Holds the lowerings to eager mode, on the samples of PyTorch's OpInfo database.

Each sample goes through torch.compile, and counts if all of it is lowered.
"""

import argparse
import functools
import itertools
import sys
import warnings
from collections import Counter
from dataclasses import dataclass, field

import tenon
import tenon.torch
import torch
from exceptions import EXCEPTIONS
from tenon.torch import _table
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_map_only, tree_unflatten

# Both relative and absolute. Sums in the samples reach thousands, in any order.
TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 2e-3, torch.bfloat16: 1.6e-2}
DTYPES = ["float32", "int64", "bool", "bfloat16", "float16", "float64", "uint8"]
MOST_MISSES = 8  # an entry whose first samples are all left to PyTorch is given up


@dataclass
class Tally:
    agreed: Counter = field(default_factory=Counter)  # samples, by entry
    excepted: Counter = field(default_factory=Counter)
    left: Counter = field(default_factory=Counter)  # by reason
    rules: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)


def flatten(entry, sample):
    """The sample as a function of its tensors."""
    leaves, layout = tree_flatten((sample.input, sample.args, sample.kwargs))
    places = [index for index, leaf in enumerate(leaves) if isinstance(leaf, torch.Tensor)]

    @torch.compiler.allow_in_graph  # so that Dynamo need not read the database's wrappers
    def call(*tensors):
        given = dict(zip(places, tensors, strict=True))
        filled = [given.get(index, leaf) for index, leaf in enumerate(leaves)]
        first, args, kwargs = tree_unflatten(filled, layout)
        return entry.op(first, *args, **kwargs)

    def function(*tensors):
        return call(*tensors)

    return function, [leaves[index] for index in places]


def copies(tensors):
    """They keep their strides, and the memory around them."""
    return [
        x.new_empty(0).set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())
        for x in tensors
    ]


def assert_agrees(found, function, tensors):
    wanted = function(*copies(tensors))
    dtypes = [x.dtype for x in tree_flatten(wanted)[0] if isinstance(x, torch.Tensor)]
    tolerance = max((TOLERANCES.get(dtype, 0) for dtype in dtypes), default=0)
    check = functools.partial(
        torch.testing.assert_close, rtol=tolerance, atol=tolerance, equal_nan=True
    )
    try:
        check(found, wanted)
    except AssertionError:
        # Eager mode rounds inside some 16-bit ops, where PyTorch's decompositions do not.
        if not any(x.is_floating_point() and x.itemsize == 2 for x in tensors):
            raise
        wide = [x.float() if x.is_floating_point() else x for x in copies(tensors)]
        types = iter(dtypes)
        check(found, tree_map_only(torch.Tensor, lambda x: x.to(next(types)), function(*wide)))


def is_traceable(function, tensors, dynamic):
    """Whether PyTorch compiles it for a backend of its own."""
    try:
        torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=dynamic)(
            *copies(tensors)
        )
    except torch._dynamo.exc.BackendCompilerFailed:
        return False
    return True


def trace(function, tensors, dynamic):
    """Returns what the compiled function gives, and its explanation; or None."""
    reached = []

    def backend(module, inputs):
        reached.append(module)
        return tenon.torch.backend(module, inputs)

    torch._dynamo.reset()
    fast = torch.compile(function, backend=backend, fullgraph=True, dynamic=dynamic)
    with tenon.torch.explaining() as explanation:
        try:
            return fast(*copies(tensors)), explanation
        except Exception:
            if reached and not explanation.left and is_traceable(function, tensors, dynamic):
                raise
    return None  # PyTorch cannot compile it, or it would not count


def check_sample(entry, sample, dynamic, tally):
    """Returns whether it was lowered."""
    function, tensors = flatten(entry, sample)
    if any(x.layout != torch.strided for x in tensors):
        return False
    outcome = trace(function, tensors, dynamic)
    if outcome is None:
        return False
    found, explanation = outcome
    tally.left.update({f"{each.op}: {each.reason}" for each in explanation.left})
    if explanation.left or not explanation.segments:
        return False
    tally.rules.update(explanation.lowered)
    assert_agrees(found, function, tensors)
    tally.agreed[entry.full_name] += 1
    return True


def check_entry(entry, dtype, most, dynamic, tally):
    torch.manual_seed(0)
    samples = list(entry.sample_inputs("cpu", dtype))
    if most:  # spread over the list, which starts with the trivial ones
        samples = samples[len(samples) // (2 * most) :: max(len(samples) // most, 1)][:most]
    lowered = 0
    for index, sample in enumerate(samples):
        try:
            lowered += check_sample(entry, sample, dynamic, tally)
        except Exception as error:
            lowered += 1
            exception = EXCEPTIONS.get(entry.full_name)
            if exception and exception.covers(error):
                tally.excepted[entry.full_name] += 1
            else:
                given = sample.summary()[:300]
                tally.failures.append(f"{entry.full_name} {dtype} #{index} {given}: {error!r:.400}")
        if index + 1 >= MOST_MISSES and not lowered:
            return


def sweep(dtypes, names=(), most=None, dynamic=False, share=(0, 1)):
    tally = Tally()
    entries = [entry for entry in op_db if not names or entry.full_name in names]
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for entry, dtype in itertools.product(entries[share[0] :: share[1]], dtypes):
            if dtype in entry.supported_dtypes("cpu"):
                check_entry(entry, dtype, most, dynamic, tally)
    return tally


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="entries of the database; by default all")
    parser.add_argument("--dtypes", default=",".join(DTYPES))
    parser.add_argument("--most", type=int, help="samples of each entry and type")
    parser.add_argument("--dynamic", action="store_true", help="trace with symbolic sizes")
    parser.add_argument("--backend")
    options = parser.parse_args()
    dtypes = [getattr(torch, name) for name in options.dtypes.split(",")]
    torch.set_num_threads(1)
    with tenon.backend(options.backend):
        tally = sweep(dtypes, options.names, options.most, options.dynamic)
    for title, lines in {
        "Left to PyTorch": [f"{reason} ({n})" for reason, n in sorted(tally.left.items())],
        "Rules that no sample reached": sorted(_table.RULES.keys() - tally.rules.keys()),
        "Exceptions": [f"{e}: {EXCEPTIONS[e].reason} ({n})" for e, n in tally.excepted.items()],
        "Failures": tally.failures,
    }.items():
        print(f"{title}:", *lines, sep="\n  ")
    print(
        f"{tally.agreed.total()} samples of {len(tally.agreed)} entries agree, "
        f"{tally.excepted.total()} are exceptions, and {len(tally.failures)} fail"
    )
    sys.exit(bool(tally.failures))


if __name__ == "__main__":
    main()
