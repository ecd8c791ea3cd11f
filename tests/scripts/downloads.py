"""Downloads show their progress on a terminal, and are quiet in a pipe."""

import io
import os
import shlex
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"
WHEEL = "sample-1-py3-none-any.whl"


def make_wheel():
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        wheel.writestr("sample-1.dist-info/METADATA", "Name: sample\nVersion: 1\n")
        wheel.writestr("sample-1.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        wheel.writestr("sample-1.dist-info/RECORD", "")
        wheel.writestr("sample.py", " " * 2**20)
    return archive.getvalue()


class Mirror(BaseHTTPRequestHandler):
    """An index with one wheel, and a hub on which every file is that wheel."""

    def do_HEAD(self):
        is_page = self.path.endswith("/")
        self.body = f'<a href="/{WHEEL}">{WHEEL}</a>'.encode() if is_page else make_wheel()
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if is_page else "application/octet-stream")
        self.send_header("Content-Length", str(len(self.body)))
        self.send_header("ETag", '"1"')
        self.send_header("X-Repo-Commit", "0" * 40)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)


@pytest.fixture
def said(tmp_path):
    """Runs a command against the mirror, and gives what it sent to standard error."""

    def run(command, on_terminal):
        address = f"http://127.0.0.1:{server.server_port}"
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": tmp_path,
            "TERM": "xterm",
            "HF_ENDPOINT": address,
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": address,
            "TENON_VENV": tmp_path / "venv",
        }
        line = f"{shlex.join(map(str, command))} >/dev/null"
        terminal = ["script", "-qec", f"stty cols 80 rows 24; {line}", os.devnull]
        return subprocess.check_output(
            terminal if on_terminal else ["sh", "-c", line],
            env=environment,
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            text=True,
        )

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever).start()
        yield run
        server.shutdown()


@pytest.mark.parametrize("on_terminal", [True, False])
def test_a_model(said, tmp_path, on_terminal):
    text = said([sys.executable, SCRIPTS / "get_model.py", "minilm", tmp_path], on_terminal)
    assert ("Getting minilm" in text and "100%" in text) if on_terminal else text == ""


@pytest.mark.parametrize("on_terminal", [True, False])
def test_a_package(said, on_terminal):
    install = ["bash", "-c", 'source "$0" && pip_install sample', SCRIPTS / "lib/python.sh"]
    text = said(install, on_terminal)
    assert "1.0/1.0 MB" in text if on_terminal else text == ""
