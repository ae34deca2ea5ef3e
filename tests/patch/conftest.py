import logging

import pytest

import fastsmo


@pytest.fixture(autouse=True)
def unpatched_afterwards():
    yield
    fastsmo.unpatch_sklearn()


@pytest.fixture
def log(caplog):
    """Applies the patch. Calling it gives the lines logged since the last call."""
    caplog.set_level(logging.DEBUG, "fastsmo")
    fastsmo.patch_sklearn()

    def lines():
        messages = [record.getMessage() for record in caplog.records if record.name == "fastsmo.patch"]
        caplog.clear()
        return "\n".join(messages)

    return lines
