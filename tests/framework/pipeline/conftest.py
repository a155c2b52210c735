import pytest

from nextview import Library
from support.cans import teach_cans


@pytest.fixture(scope="session")
def two_cans(tmp_path_factory):
    """Beans and peas."""
    return Library.open(teach_cans(tmp_path_factory.mktemp("cans"), ["beans", "peas"]))
