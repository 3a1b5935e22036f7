import pytest

pytest.register_assert_rewrite("driver")

from driver import Driver  # noqa: E402


@pytest.fixture
def pk(tmp_path):
    return Driver(tmp_path)
