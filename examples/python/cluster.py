"""Embeds a corpus with MiniLM on Dask's workers, and rolls a new kernel out to them in mid-job.

pip install distributed "tokenizers<1" huggingface_hub
python cluster.py --backend matmul --plugin matmul.so --rollout gelu.so --kill

Those plugins are examples/matmul and examples/gelu. The workers need only Tenon and tokenizers: the
model, the plugins and this code reach them through the scheduler.
"""

import argparse
import contextlib
import itertools
import os
import signal
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np
import similarity
import tenon
from distributed import Client, LocalCluster, Worker, WorkerPlugin, get_worker
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

cloudpickle.register_pickle_by_value(similarity)  # workers cannot import it

RESTART_SECONDS = 60


@dataclass
class Batch:
    """Some rows of the result, and what computed them."""

    vectors: NDArray[np.float32]
    worker: str  # its address, which a restart changes
    threads: int
    plugins: list[str]  # those whose kernels the model's plan had as the batch began


class Build(WorkerPlugin):  # type: ignore[misc]
    """A Tenon plugin for every worker. The scheduler gives it to later ones before any task."""

    def __init__(self, path: Path) -> None:
        self.name = f"tenon-{path.stem}"
        self.contents = path.read_bytes()

    def setup(self, worker: Worker) -> None:
        """Calls that are running finish on the old code, so no task has to be stopped."""
        tenon.replace_plugin(self.contents)


class Embedder(WorkerPlugin):  # type: ignore[misc]
    """The model, which crosses to each worker once, and is shared by its threads."""

    name = "embedder"

    def __init__(self, model: tenon.Model, tokenizer: Tokenizer, backend: str | None) -> None:
        self.model, self.tokenizer, self.backend = model, tokenizer, backend

    def embed(self, sentences: list[str], worker: str) -> Batch:
        """Runs in a task."""
        shape = len(sentences), len(self.tokenizer.encode_batch(sentences)[0])
        with tenon.backend(self.backend):
            plan = self.model.explain(*[np.zeros(shape, np.int64)] * len(self.model.inputs))
            vectors = similarity.embed(self.model, self.tokenizer, sentences).numpy()
            plugins = sorted({node.plugin for node in plan if node.plugin})
            return Batch(vectors, worker, tenon.current_threads(), plugins)


def embed_batch(sentences: list[str]) -> Batch:
    """The task. It changes nothing, so Dask may run it again if its worker dies."""
    worker = get_worker()
    embedder: Embedder = worker.plugins[Embedder.name]
    return embedder.embed(sentences, worker.address)


def embed_corpus(client: Client, corpus: list[str], batch_size: int) -> Iterator[Batch]:
    """The batches, in order. Only a few are ever in flight, however long the corpus is."""
    tasks = (
        client.submit(embed_batch, corpus[row : row + batch_size], pure=False)
        for row in range(0, len(corpus), batch_size)
    )
    in_flight = deque(itertools.islice(tasks, 2 * sum(client.nthreads().values())))
    while in_flight:
        batch = in_flight.popleft().result()
        in_flight.extend(itertools.islice(tasks, 1))
        yield batch


def kill_a_worker(client: Client) -> None:
    """Kills the busiest, as the kernel does when memory runs out, and waits for its successor."""
    tasks = client.processing()
    victim = max(tasks, key=lambda address: len(tasks[address]))
    client.run(lambda: os.kill(os.getpid(), signal.SIGKILL), workers=[victim], on_error="ignore")
    print(f"killed {victim}; batches that it was working on: {len(tasks[victim])}")
    # The job would finish without one, but then nothing would show that a newcomer gets the kernel.
    deadline = time.monotonic() + RESTART_SECONDS
    while time.monotonic() < deadline:
        workers = client.scheduler_info(n_workers=-1)["workers"]
        if any(workers[new]["status"] == "running" for new in workers.keys() - tasks.keys()):
            return
        time.sleep(0.1)


def local_cluster(workers: int) -> Any:
    """Worker processes of one thread each, which only this machine can reach."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        worker_dashboard_address=None,
        # Even with no dashboard the scheduler serves HTTP, and would want the port 8787.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


def read_corpus(path: Path | None) -> list[str]:
    """A file's lines, or else some that are made up."""
    if path:
        return path.read_text().splitlines()
    return [f"{number}. {text}" for number in range(100) for text in similarity.SENTENCES]


def parse_arguments() -> argparse.Namespace:
    """Reads the command line."""
    parser = argparse.ArgumentParser(description="Embeds a corpus on Dask's workers.")
    add = parser.add_argument
    add("corpus", nargs="?", type=Path, help="a file with a text on each line")
    add("-o", "--output", help="an .npz file for the vectors, and what computed each")
    add("--scheduler", help="its address; by default a local cluster is started")
    add("--workers", type=int, default=2, help="of the local cluster")
    add("--model", help="MiniLM's ONNX file; it is downloaded by default")
    add("--batch-size", type=int, default=8)
    add("--backend")
    add("--plugin", type=Path, action="append", default=[], help="one to have from the start")
    add("--rollout", type=Path, help="a plugin to roll out after a quarter of the batches")
    add("--kill", action="store_true", help="kills a worker after two thirds")
    args = parser.parse_args()
    if args.workers < 1 or args.batch_size < 1:
        parser.error("--workers and --batch-size must be at least 1")
    return args


def run_job(client: Client, corpus: list[str], args: argparse.Namespace) -> list[Batch]:
    """Sets the workers up, and disturbs them as asked while they embed."""
    tokenizer = Tokenizer.from_file(hf_hub_download(similarity.REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(similarity.LONGEST)
    tokenizer.enable_padding()
    path = args.model or hf_hub_download(similarity.REPOSITORY, "onnx/model.onnx")
    for plugin in args.plugin:
        client.register_plugin(Build(plugin))
    client.register_plugin(Embedder(tenon.load_model(path), tokenizer, args.backend))

    batches = []
    last = (len(corpus) - 1) // args.batch_size
    for number, batch in enumerate(embed_corpus(client, corpus, args.batch_size)):
        batches.append(batch)
        if args.rollout and number == last // 4:
            client.register_plugin(Build(args.rollout))  # returns once every worker has it
            print(f"rolled out {args.rollout.name} after {len(batches)} batches")
        if args.kill and number == last * 2 // 3:
            kill_a_worker(client)
    client.unregister_worker_plugin(Embedder.name)
    return batches


def main() -> None:
    """Prints how many rows each worker computed with which plugins."""
    args = parse_arguments()
    corpus = read_corpus(args.corpus)
    if not corpus:
        raise SystemExit(f"{args.corpus} is empty")
    with contextlib.ExitStack() as stack:
        cluster = args.scheduler or stack.enter_context(local_cluster(args.workers))
        client = stack.enter_context(Client(cluster))
        client.wait_for_workers(1)
        batches = run_job(client, corpus, args)

    rows = [(b.worker, b.threads, " ".join(b.plugins)) for b in batches for _ in b.vectors]
    for (worker, threads, plugins), count in Counter(rows).items():
        print(f"{count:6} rows  {worker}  threads: {threads}  {plugins}")
    if args.output:
        vectors = np.concatenate([batch.vectors for batch in batches])
        workers, counts, served = zip(*rows, strict=True)
        np.savez(args.output, vectors=vectors, workers=workers, threads=counts, plugins=served)


if __name__ == "__main__":
    main()
