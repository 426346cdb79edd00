import gc
import os
import shutil
import signal
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from pgn_keras.process import heap
from pgn_keras.process.runtime import start_tensorflow, start_xla
from run_summarization import main
from tests.commands import STORED_RUN, Outcome

# As the command line has them. Tests run it in this process, where TensorFlow is imported already.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
os.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # Exact resume and the parity figures are the CPU's.
os.environ["XDG_CACHE_HOME"] = (_cache := tempfile.TemporaryDirectory()).name
start_tensorflow()
start_xla()  # With our flags, whichever test compiles first, so that it rounds as the command does.
gc.set_threshold(50_000)  # Tracing makes many lasting objects, which would be rescanned often.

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


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, in an empty working directory."""
    monkeypatch.chdir(tmp_path)
    # The allocator's tuning cannot be undone, and would outlast the test.
    monkeypatch.setattr(heap, "keep_freed_memory", lambda: None)

    def run(*arguments, fails=False):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        outcome = Outcome(code, *capsys.readouterr())
        assert code == int(fails), outcome.err
        return outcome

    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def trained(tmp_path):
    """A copy of the stored run, which has learned the synthetic corpus, as runs/default."""
    return Path(shutil.copytree(STORED_RUN, tmp_path / "runs" / "default"))


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """A KerasHub preset folder with random weights, whose pieces can spell any plain word."""
    keras_hub = pytest.importorskip("keras_hub")
    import keras

    from tests.small_models import PIECES

    keras.utils.set_random_seed(0)
    folder = str(tmp_path_factory.mktemp("bert"))
    keras_hub.models.BertBackbone(
        len(PIECES), 1, 2, 16, 32, max_sequence_length=128
    ).save_to_preset(folder)
    keras_hub.tokenizers.BertTokenizer(PIECES, lowercase=True).save_to_preset(folder)
    return folder


@pytest.fixture
def eager():
    """Skips tracing and compilation, which take far longer than a tiny model's arithmetic."""
    import tensorflow as tf

    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@pytest.fixture(scope="module")
def browser():
    sync_api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    flags = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)
