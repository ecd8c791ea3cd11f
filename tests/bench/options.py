"""The benchmark's options. Run by itself, it prints the models and tools that they call for."""

import argparse

import cases

GROUPS = {
    "calls": "the cost of one call, alone, in a crowd of plugins and from two threads",
    "hot": "from a plugin's file being closed to its first call, and what others feel of it",
    "trials": "what isolating a plugin costs, what a trial costs, and how soon it has a verdict",
    "large": "a large MatMul and Conv against oneDNN called directly",
    "models": "float32 models of many kinds at batch 1, and how soon idle threads sleep",
    "aside": "four more, which nothing is tuned on",
    "avx2": "all those with only AVX2",
    "batch": "four of them at batch 8",
    "int8": "quantised models",
    "bfloat16": "models with the flag onednn.bfloat16",
    "shipped": "MiniLM in float16, Whisper and piper",
    "decoding": "SmolLM2 in 4 bits, also against llama.cpp, which is built for it",
    "own": "the plugin's depthwise convolution against oneDNN 3's",
    "opening": "the time to a model's first result, and peak memory",
    "lengths": "MiniLM with a new sequence length on every request",
    "shared": "MiniLM on two cores that other processes use too",
    "memory": "what a process keeps after many lengths, many threads or one large batch",
    "planning": "planning time against the size of the graph",
    "python": "the Python package: a call against PyTorch's, and a model against C",
    "pytorch": "four PyTorch models under torch.compile, against eager mode and Inductor",
    "provider": "every model inside ONNX Runtime, against that alone and Tenon alone",
}
CASES = {
    "models": cases.WIDE,
    "aside": cases.ASIDE,
    "avx2": cases.WIDE + cases.ASIDE,
    "batch": cases.BATCHED,
    "int8": cases.INT8,
    "bfloat16": cases.BFLOAT16,
    "shipped": cases.SHIPPED,
    "decoding": (cases.DECODER,),
    "opening": cases.OPENED,
    "provider": cases.OPENED,
}
MODELS = tuple(case.model for case in cases.OPENED)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Measures Tenon against its peers, and prints the table.",
        epilog="groups:\n" + "\n".join(f"  {name:10}{text}" for name, text in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP", help="of rows; all by default")
    parser.add_argument(
        "--model", action="append", choices=MODELS, metavar="NAME", help="only this model"
    )
    parser.add_argument(
        "--threads", action="append", type=int, help="instead of 2, or 1 and 2 for the large ops"
    )
    parser.add_argument("--quick", action="store_true", help="a third of the rounds")
    parser.add_argument(
        "--publish", action="store_true", help="write the table and the chart into docs/"
    )
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no group {min(unknown)}; there are: {' '.join(GROUPS)}")
    if options.threads and min(options.threads) < 1:
        parser.error("--threads must be at least 1")
    is_partial = options.groups not in ([], ["provider"])
    if options.publish and (is_partial or options.model or options.threads or options.quick):
        parser.error("--publish takes the whole benchmark or the group provider, and no option")
    options.groups = options.groups or list(GROUPS)
    options.model = options.model or list(MODELS)
    options.large_threads = options.threads or [1, 2]
    options.threads = options.threads or [2]
    return options


def chosen(options: argparse.Namespace, group: str) -> list[cases.Case]:
    return [case for case in CASES.get(group, ()) if case.model in options.model]


def needs(options: argparse.Namespace) -> set[str]:
    groups = set(options.groups)
    wanted = [case for group in groups for case in chosen(options, group)]
    return (
        {name for case in wanted for name in (case.model, case.original) if name}
        | ({"minilm"} if groups & {"lengths", "shared", "memory", "python"} else set())
        | ({"minilm", "resnet50"} if "trials" in groups else set())
        | ({"torch"} if wanted or groups & {"calls", "python", "own", "pytorch"} else set())
        | ({"llama.cpp"} if "decoding" in groups else set())
        | ({"onednn3"} if "own" in groups else set())
    )


if __name__ == "__main__":
    print(*sorted(needs(parse())))
