from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared_data():
    """Real datasets kept beside the checkout; they are not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real datasets in ../shared/data")
    return folder
