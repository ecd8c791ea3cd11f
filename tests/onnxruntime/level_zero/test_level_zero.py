"""The level_zero backend, over the test driver."""

import pytest
from devices import *  # noqa: F403


@pytest.fixture
def backend():
    return {"backend": "level_zero"}
