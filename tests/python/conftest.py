"""What the Python tests share: the project's files, and fresh interpreters."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TENON_BUILD_DIR", ROOT / "build/test"))


class Files:
    root = ROOT
    model = ROOT / "examples/model/shapes.onnx"
    sample = ROOT / "examples/model/sample.npy"
    toy = BUILD / "examples/plugins/toy.so"
    unruly = BUILD / "tests/fixtures/cli_unruly.so"
    misnamed = BUILD / "tests/fixtures/cli_misnamed.so"
    leaky = BUILD / "tests/fixtures/leaky.so"
    suspect = BUILD / "tests/fixtures/cli_suspect.so"
    farewell = BUILD / "tests/fixtures/python_farewell.so"
    build = BUILD
    doubler = BUILD / "tests/fixtures/python_scale_2.so"
    tripler = BUILD / "tests/fixtures/python_scale_3.so"


@pytest.fixture(scope="session")
def files():
    return Files


@pytest.fixture
def script(tmp_path):
    """Runs code in a new interpreter, which must end well and in silence. Returns its output."""

    def run(code, *arguments, **variables):
        path = tmp_path / "script.py"
        path.write_text(textwrap.dedent(code))
        shutil.copy(Path(__file__).with_name("blocking.py"), tmp_path)
        done = subprocess.run(
            [sys.executable, "-X", "faulthandler", path, *arguments],
            capture_output=True,
            text=True,
            timeout=240,
            env=os.environ | {"PYTHONMALLOC": "debug", **variables},
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()

    return run
