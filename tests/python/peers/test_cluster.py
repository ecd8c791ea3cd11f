"""Tenon under Dask's distributed scheduler, on a cluster that only this machine can reach."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import pytest
import tenon
from dask.base import tokenize
from dask.sizeof import sizeof
from distributed import Client

MINILM = Path(os.environ["TENON_MODELS"], "minilm.onnx")
CORPUS = [f"Room {number}" for number in range(72)]
BATCH_SIZE = 2
ERRORS = [getattr(tenon, name) for name in tenon.__all__ if name.endswith("Error")]


@pytest.fixture(scope="module")
def client(files):
    """Of the example's own cluster. Its workers cannot import the examples."""
    with mock.patch.object(sys, "path", [str(files.root / "examples/python"), *sys.path]):
        from cluster import local_cluster
    # Dask leaves its workers' variables in this process's environment.
    with mock.patch.dict(os.environ), local_cluster(2) as cluster, Client(cluster) as client:
        yield client


def listening_addresses():
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [each for process in processes for each in process.net_connections()]
    return [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]


def embed_alone(script, files, folder, *plugins):
    """The corpus in one process, before and after each further plugin."""
    script(
        f"""
        import sys, numpy as np, tenon
        sys.path.insert(0, sys.argv[1])
        from similarity import REPOSITORY, Tokenizer, embed, hf_hub_download
        tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
        tokenizer.enable_padding()
        model, results = tenon.load_model(sys.argv[2]), []
        batches = np.reshape({CORPUS}, (-1, {BATCH_SIZE})).tolist()
        for plugin in sys.argv[4:]:
            tenon.load_plugin(plugin)
            with tenon.backend("matmul", threads=1):
                results.append(np.concatenate([embed(model, tokenizer, b) for b in batches]))
        np.save(sys.argv[3], results)
        """,
        *(files.root / "examples/python", MINILM, folder / "alone.npy", *plugins),
        HF_HUB_OFFLINE="1",  # the example has fetched the tokenizer
    )
    return np.load(folder / "alone.npy")


def test_a_job_loses_no_row_to_a_rollout_and_a_killed_worker(client, script, files, tmp_path):
    matmul, gelu = (files.build / f"tests/fixtures/python_{n}.so" for n in ("matmul", "gelu"))
    (tmp_path / "corpus.txt").write_text("\n".join(CORPUS))
    first = {n.worker_address: n.process.process for n in client.cluster.workers.values()}
    command = [sys.executable, files.root / "examples/python/cluster.py", "corpus.txt"]
    command += ["--scheduler", client.scheduler.address, "--model", MINILM, "-o", "job.npz"]
    command += [f"--batch-size={BATCH_SIZE}", "--backend=matmul", "--plugin", matmul]
    command += ["--rollout", gelu, "--kill"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    job = np.load(tmp_path / "job.npz")

    (killed,) = (address for address in first if first[address].exitcode == -signal.SIGKILL)
    assert f"killed {killed}" in done.stdout
    (restarted,) = client.nthreads().keys() - first.keys()
    is_new = np.array(["gelu" in plugins.split() for plugins in job["plugins"]])
    assert set(job["workers"][is_new]) == {*first, restarted}
    assert is_new[job["workers"] == restarted].all() and not is_new[0]
    assert set(job["threads"]) == {1}

    # The two kernels round differently, so a row's bits tell which of them computed it.
    old, new = embed_alone(script, files, tmp_path, matmul, gelu)
    assert job["vectors"].shape == old.shape == (len(CORPUS), 384)
    as_old, as_new = ((job["vectors"] == each).all(axis=1) for each in (old, new))
    assert (as_old != as_new).all() and as_new[is_new].all() and as_old[0]
    np.testing.assert_allclose(job["vectors"], old, atol=1e-5)

    assert not any(client.run(lambda: "similarity" in sys.modules).values())
    addresses = listening_addresses()
    assert len(addresses) >= 5 and set(addresses) == {"127.0.0.1"}  # scheduler, nannies, workers


def test_a_model_is_an_argument_and_a_tensor_a_result(client, files):
    model, image = tenon.load_model(files.model), np.load(files.sample)
    result = client.submit(model, image).result()
    np.testing.assert_allclose(result, model(image), atol=1e-5)


@pytest.mark.parametrize("kind", ERRORS)
def test_a_workers_error_arrives_as_itself(client, kind):
    def fail():
        raise kind("it went wrong")

    error = client.submit(fail, pure=False).exception()
    assert (type(error), str(error)) == (kind, "it went wrong")


def test_tokens_follow_the_contents_and_sizes_the_memory(files):
    def scaler(factor):
        graph = tenon.GraphBuilder()
        return graph.build(y=tenon.ops.Mul(graph.input("x"), np.full(1 << 16, factor, np.float32)))

    for make in scaler, lambda factor: tenon.tensor(np.full(1 << 16, factor, np.float32)):
        one, same, other = (tokenize(make(f), ensure_deterministic=True) for f in (2, 2, 3))
        assert one == same != other
        assert 1 << 18 <= sizeof(make(2)) < 1 << 19
