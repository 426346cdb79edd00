import os
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference_dir():
    """Real corpora and the original's outputs, which may not be redistributed."""
    path = os.environ.get("PGN_REFERENCE_DIR")
    if not path:
        pytest.skip("PGN_REFERENCE_DIR is not set")
    return Path(path).resolve()


@pytest.fixture(scope="session")
def unpacked(reference_dir, tmp_path_factory):
    """unpacked("stories") is the folder inside data/stories.tar.xz, extracted once."""
    root = tmp_path_factory.mktemp("reference")

    def unpack(name):
        if not (root / name).exists():
            with tarfile.open(reference_dir / "data" / f"{name}.tar.xz") as archive:
                archive.extractall(root, filter="data")
        return root / name

    return unpack
