import contextlib

import pytest

from tests.bridge.bench import Bench


@pytest.fixture
def make():
    """Builds benches, and closes them afterwards."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **settings: stack.enter_context(
            contextlib.closing(Bench(*arguments, **settings))
        )
