"""Plugins for the tests of the package."""

import pytest
import tenon


@pytest.fixture(scope="session")
def toy(files):
    """The example device, slowed so that its work is still queued when a call returns."""
    tenon.load_plugin(files.toy)
    tenon.set_flag("toy.delay_us", 2000)
    return "toy"


@pytest.fixture(params=["reference", "onednn", "toy"])
def each_backend(request, toy):
    with tenon.backend(request.param):
        yield request.param
