"""The benchmark's options. Run by itself, it prints the models and tools that they call for."""

import argparse

GROUPS = {
    "calls": "the cost of one call, alone, in a crowd of plugins and from two threads",
    "hot": "from a plugin's file being closed to its first call, and what others feel of it",
    "large": "a large MatMul and Conv against oneDNN called directly",
    "models": "published models at batch 1, and how soon idle threads sleep",
    "batch": "the same at batch 8",
    "bfloat16": "the same with the flag onednn.bfloat16",
    "opening": "the time to a model's first result, and peak memory",
    "lengths": "MiniLM with a new sequence length on every request",
    "shared": "MiniLM on two cores that other processes use too",
    "memory": "what a process keeps after many lengths, many threads or one large batch",
    "planning": "planning time against the size of the graph",
    "python": "the Python package: a call against PyTorch's, and a model against C",
}
MODELS = ("resnet18", "resnet50", "minilm", "vit")


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Measures Tenon against its peers, and prints the table.",
        epilog="groups:\n" + "\n".join(f"  {name:10}{text}" for name, text in GROUPS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("groups", nargs="*", metavar="GROUP", help="of rows; all by default")
    parser.add_argument("--model", action="append", choices=MODELS, help="only this model")
    parser.add_argument("--threads", action="append", type=int, help="instead of 1 and 2")
    parser.add_argument("--quick", action="store_true", help="a third of the rounds")
    parser.add_argument(
        "--publish", action="store_true", help="write the table and the chart into docs/"
    )
    options = parser.parse_args()
    if unknown := set(options.groups) - set(GROUPS):
        parser.error(f"no group {min(unknown)}; there are: {' '.join(GROUPS)}")
    if options.threads and min(options.threads) < 1:
        parser.error("--threads must be at least 1")
    if options.publish and (options.groups or options.model or options.threads or options.quick):
        parser.error("--publish takes the whole benchmark, with no other option")
    options.groups = options.groups or list(GROUPS)
    options.model = options.model or list(MODELS)
    options.threads = options.threads or [1, 2]
    return options


def needs(options: argparse.Namespace) -> set[str]:
    groups = set(options.groups)
    return (
        (set(options.model) if groups & {"models", "batch", "bfloat16", "opening"} else set())
        | ({"minilm"} if groups & {"lengths", "shared", "memory", "python"} else set())
        | ({"torch"} if groups & {"calls", "python"} else set())
    )


if __name__ == "__main__":
    print(*sorted(needs(parse())))
