#!/usr/bin/env python3
"""Measures how many mechanical mistakes `tenon check` catches. docs/check.md has the method.

nice tests/check/mutation/measure.py build/test/bin/tenon
"""

import argparse
import hashlib
import sys
import tempfile
from collections import Counter
from pathlib import Path

from mutants import Mutant, mutants_of
from subjects import SUBJECTS, Build

WANTED_SHARE = 0.95
Candidate = tuple[Build, str, Mutant]


def read_equivalents() -> set[str]:
    """Each entry is a mutant's name, with its reason indented beneath."""
    lines = Path(__file__).with_name("equivalent.txt").read_text().splitlines()
    return {line for line in lines if line and line[0] not in "# "}


def shuffled_mutants(builds: list[Build], seed: int) -> list[Candidate]:
    """In the order of their names' hashes, so that an edit moves few in or out of a sample."""
    found = [
        (build, file, mutant)
        for build in builds
        for file in build.subject.files
        for mutant in mutants_of(f"{build.subject.folder}/{file}", build.lines(file))
    ]
    return sorted(
        found, key=lambda each: hashlib.sha256(f"{seed} {each[2].name}".encode()).digest()
    )


def compile_originals(builds: list[Build], tenon: Path) -> set[bytes]:
    """A plugin that fails as it is would make every mutant count as caught."""
    originals = set()
    for build in builds:
        for file in build.subject.files:
            code = build.compile(build.lines(file))
            failure = build.check(tenon, file) if code else "it does not compile"
            if failure or not code:
                sys.exit(f"{build.subject.folder}/{file} fails unchanged: {failure}")
            originals.add(code)
    return originals


def judge(candidate: Candidate, tenon: Path, originals: set[bytes]) -> tuple[str, str]:
    build, file, mutant = candidate
    lines = build.lines(file)
    lines[mutant.line] = mutant.text
    code = build.compile(lines)
    if code is None:
        return "uncompilable", ""
    if code in originals:
        return "identical", ""
    failure = build.check(tenon, file)
    return ("caught", failure) if failure else ("missed", "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tenon", type=Path, help="the built command")
    parser.add_argument("--count", type=int, default=240, help="how many mutants that compile")
    parser.add_argument("--seed", type=int, default=1, help="draws another sample")
    parser.add_argument("--only", type=Path, help="a file with the names of the mutants to try")
    options = parser.parse_args()
    tenon = options.tenon.resolve()
    equivalents = read_equivalents()
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        builds = [Build(subject, Path(scratch)) for subject in SUBJECTS]
        candidates = shuffled_mutants(builds, options.seed)
        print(f"{len(candidates)} mutants are possible", flush=True)
        if options.only:
            names = options.only.read_text().splitlines()
            candidates = [each for each in candidates if each[2].name in names]
        originals = compile_originals(
            [b for b in builds if any(b is c[0] for c in candidates)], tenon
        )
        for candidate in candidates:
            outcome, failure = judge(candidate, tenon, originals)
            if outcome == "missed" and candidate[2].name in equivalents:
                outcome = "equivalent"
            tally[outcome] += 1
            print(f"{outcome}\t{candidate[2].name}\t{failure[:160]}", flush=True)
            if tally.total() - tally["uncompilable"] == options.count:
                break
    share = tally["caught"] / max(1, tally["caught"] + tally["missed"])
    print(", ".join(f"{count} {outcome}" for outcome, count in tally.most_common()))
    print(f"{share:.1%} of those that change behaviour were caught")
    return 0 if share >= WANTED_SHARE else 1


if __name__ == "__main__":
    sys.exit(main())
