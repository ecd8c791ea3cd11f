"""Orders a test's threads by what they are doing, and not by how long that may take."""

import contextlib
import platform
import time
from pathlib import Path

POLL = {"x86_64": "7", "aarch64": "73"}[platform.machine()]


def wait_until_polling(thread):
    """Returns once the thread is blocked in poll(), as Tenon is to wait for a descriptor."""
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            state = Path(f"/proc/self/task/{thread.native_id}/syscall").read_text()
            if state.split()[0] == POLL:
                return
        time.sleep(0.001)
    raise TimeoutError(f"{thread.name} never blocked")
