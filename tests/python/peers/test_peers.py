"""Tenon beside PyTorch and ONNX Runtime, and the examples."""

import itertools
import os
import subprocess
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest
import tenon
import torch


@pytest.mark.parametrize("order", list(itertools.permutations(["tenon", "torch", "onnxruntime"])))
def test_all_three_work_in_one_process_and_its_workers(script, files, order):
    script(
        f"""
        import {", ".join(order)}
        import multiprocessing, sys, numpy as np
        def classify(image):
            with tenon.backend("onednn", threads=2):
                return tenon.load_model(sys.argv[1])(image)
        if __name__ == "__main__":
            image = torch.from_numpy(np.load(sys.argv[2])).repeat(16, 1, 1, 1)
            a = torch.rand(256, 256)
            torch.testing.assert_close(torch.from_dlpack(tenon.ops.MatMul(a, a)), a @ a)
            session = onnxruntime.InferenceSession(sys.argv[1])
            (expected,) = session.run(None, dict(image=image.numpy()))
            np.testing.assert_allclose(classify(image), expected, atol=1e-5)
            for method in ["fork", "spawn"][: 2 if {order[0] == "torch"} else 1]:
                with multiprocessing.get_context(method).Pool(1) as pool:
                    result = pool.apply(classify, [tenon.as_tensor(image)])
                np.testing.assert_allclose(result, expected, atol=1e-5)
        """,
        files.model,
        files.sample,
        PYTHONMALLOC="default",
        ORT_DISABLE_TELEMETRY="1",
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64, torch.bool])
def test_tensors_are_shared_with_torch(dtype):
    original = torch.arange(12).reshape(3, 4).to(dtype)[1:, ::2].T
    shared = tenon.as_tensor(original, dtype)
    back = torch.from_dlpack(shared)
    assert (back.data_ptr(), back.stride()) == (original.data_ptr(), original.stride())
    assert shared.tolist() == original.tolist() and back.dtype == dtype


def test_memory_outlives_its_owner_on_either_side():
    from_torch = tenon.from_dlpack(torch.full((1 << 20,), 5.0))
    from_tenon = torch.from_dlpack(tenon.ops.Neg(from_torch))
    others = [tenon.ops.Neg(torch.ones(1 << 20)) for _ in range(4)]
    assert (from_torch.numpy() == 5).all() and (from_tenon == -5).all() and others


def test_a_tensor_that_needs_gradients_says_so():
    with pytest.raises(BufferError, match="detach"):
        tenon.ops.Relu(torch.ones(1, requires_grad=True))


def test_exit_is_clean_with_tensors_on_both_sides(script):
    script(
        """
        import tenon, torch
        chain = [torch.from_dlpack(tenon.from_dlpack(torch.ones(3)))]
        chain += [chain, tenon.as_tensor(torch.ones(3))]
        """,
        PYTHONMALLOC="default",
    )


def example(files, name, *arguments):
    command = [sys.executable, files.root / "examples/python" / name, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


def test_the_similarity_example_ranks_by_meaning(files):
    model = Path(os.environ["TENON_MODELS"], "minilm.onnx")
    sentences = ["Interest rates rose again.", "A kitten naps on the couch.", "He fixed the roof."]
    done = example(files, "similarity.py", "--model", model, "A cat is sleeping.", *sentences)
    assert done.returncode == 0, done.stderr
    best, second, _ = (line.split(maxsplit=1) for line in done.stdout.splitlines())
    assert best[1] == sentences[1] and float(best[0]) > float(second[0]) + 0.3


def test_the_verifying_example_passes_a_right_kernel(files):
    done = example(files, "verify_kernel.py", files.toy)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "ok    MatMul on toy" in done.stdout


def test_the_verifying_example_catches_a_wrong_kernel(files):
    done = example(files, "verify_kernel.py", files.doubler)
    assert done.returncode == 1 and "FAIL  Tanh on reference" in done.stdout, done.stderr


def test_torch_asarray_keeps_the_shape_the_type_and_the_memory():
    original = tenon.tensor([[1, 2, 3], [4, 5, 6]])
    shared = torch.asarray(original)
    assert shared.tolist() == original.tolist() and shared.dtype == torch.int64
    shared[0, 0] = 9
    assert original.tolist()[0][0] == 9


@pytest.mark.parametrize(
    "share", [tenon.as_tensor, tenon.from_dlpack, tenon.ops.Identity], ids=lambda f: f.__name__
)
def test_torch_cannot_take_shared_memory_away(share):
    original = torch.full((1 << 20,), 5.0)
    shared = share(original)
    with pytest.raises(RuntimeError, match="not resizable"):
        original.untyped_storage().resize_(0)
    original.set_(torch.zeros(1))
    assert (shared.numpy() == 5).all()


def test_a_failed_resize_leaves_a_tensor_that_is_refused():
    original = torch.full((4,), 5.0)
    shared = tenon.as_tensor(original)
    with pytest.raises(RuntimeError, match="not resizable"):
        original.resize_(1 << 26)
    assert shared.tolist() == [5] * 4
    with pytest.raises(tenon.InvalidArgumentError, match="its storage has 16"):
        tenon.ops.ReduceMax(original)


@pytest.mark.parametrize("size", [64, 1 << 24])
def test_memory_stays_when_torch_moves_a_tensor_to_shared_memory(size):
    original = torch.full((size,), 5.0)
    shared = tenon.as_tensor(original)
    original[0] = 6
    assert original.share_memory_().is_shared() and original[0] == 6
    del original
    others = [torch.full((64,), 7.0) for _ in range(50)]
    assert tenon.ops.ReduceMax(shared).item() == 6 and others


def test_sharing_leaks_none_of_torchs_memory():
    original = torch.ones(4)
    shared = tenon.as_tensor(original)
    (owner,) = map(weakref.ref, original.untyped_storage()._tenon_owners)
    del original
    assert owner() is not None
    del shared
    tenon.synchronize()
    assert owner() is None


def test_an_input_that_a_kernel_keeps_outlives_a_write_and_a_resize():
    kept = []
    original = torch.full((1 << 20,), 5.0)
    with tenon.register_kernel("Sin", lambda x: kept.append(x) or x):
        tenon.ops.Sin(original)
    original.add_(1).resize_(1 << 22)
    assert (kept[0] == 5).all()


def test_an_argument_of_a_finished_call_can_be_resized():
    original = torch.ones(4)
    tenon.ops.Neg(original)
    assert original.resize_(1 << 20).numel() == 1 << 20


def lazily_negated():
    return torch.tensor([1 + 2j, 3 - 4j]).conj().imag


def unaligned():
    result = torch.frombuffer(bytearray(9), dtype=torch.float32, offset=1)
    return result.copy_(torch.tensor([-2.0, 4.0]))


@pytest.mark.parametrize("make", [lazily_negated, unaligned])
def test_what_cannot_be_shared_is_copied_unless_it_is_to_be_written(make):
    for take in tenon.as_tensor, tenon.from_dlpack, tenon.ops.Identity:
        assert take(make()).tolist() == [-2, 4]
    with pytest.raises(tenon.Error):
        tenon.ops.Neg(torch.ones(2), out=make())


def test_torch_may_write_to_what_it_takes_of_a_read_only_mapping(tmp_path):
    np.save(tmp_path / "weights.npy", np.ones(4))
    mapped = tenon.as_tensor(np.load(tmp_path / "weights.npy", mmap_mode="r"))
    for take in torch.from_dlpack, torch.asarray:
        assert take(mapped).mul_(2).tolist() == [2] * 4 and mapped.tolist() == [1] * 4


def test_torch_takes_a_reversed_tensor():
    assert torch.from_dlpack(tenon.as_tensor(np.arange(3)[::-1])).tolist() == [2, 1, 0]


def test_torchs_write_to_frozen_weights_is_seen():
    weights = torch.ones(64, 300)
    frozen = tenon.as_tensor(weights).freeze()
    tenon.ops.MatMul(torch.ones(2, 64), frozen)
    weights *= 2
    assert (tenon.ops.MatMul(torch.ones(2, 64), frozen).numpy() == 128).all()


@pytest.mark.parametrize("kind", ["e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"])
def test_float8_goes_to_and_from_pytorch(kind):
    dtype = getattr(torch, f"float8_{kind}")
    codes = torch.arange(256, dtype=torch.uint8).view(dtype)
    shared = tenon.as_tensor(codes, dtype, copy=False)
    assert shared.dtype == f"float8_{kind}"
    np.testing.assert_array_equal(shared.tolist(), codes.float())
    np.testing.assert_array_equal(tenon.ops.Cast(codes, to=torch.float32), codes.float())
    back = torch.from_dlpack(shared)
    assert (back.dtype, back.data_ptr()) == (dtype, codes.data_ptr())
    assert torch.from_dlpack(tenon.ops.Cast([2.0], to=dtype)).float().item() == 2
