import pytest

from farm.lab.control import extra_device


@pytest.fixture
def phone():
    """A virtual device that this test alone may harm."""
    with extra_device("android13") as serial:
        yield serial
