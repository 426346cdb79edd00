"""All that is on disk for a run. `docs/runs.md` describes the layout. No TensorFlow."""

import contextlib
import dataclasses
import hashlib
import json
import logging
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from data_pipeline import files
from data_pipeline.arrays import ArrayFile, DamagedFileError, write_arrays
from data_pipeline.errors import UserError
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.settings.command import DataSettings
from pgn_keras.settings.config import FIXED, Config
from pgn_keras.storage import locks
from pgn_keras.storage.checkpoints import (
    NO_ARRAYS,
    Checkpoint,
    NamedArrays,
    Progress,
    read_progress,
    write_checkpoint,
)
from pgn_keras.storage.history import History

FORMAT_VERSION = 1
RUN_CONTENTS = (
    "run.json",
    "vocab",
    "corpus.npz",
    "assets",
    "checkpoints",
    "best",
    "prepared",
    "tensorboard",
)

_RECORD, _LOCK, _UNFINISHED = "run.json", "trainer.lock", "unfinished"
_RECORD_FIELDS = {"config": dict, "data": dict, "vocab_digest": str, "model_digest": str}
_CHECKPOINT = re.compile(r"(\d+)-step-\d+\.npz")

_log = logging.getLogger(__name__)


def is_run(folder: Path) -> bool:
    return (folder / _RECORD).is_file()


def applied_preset(folder: Path) -> str:
    """The preset whose settings a run has taken in already."""
    return _read_record(folder).get("history", {}).get("preset", "") if is_run(folder) else ""


@dataclass(frozen=True)
class CorpusFacts:
    """What a run remembers of its training data, so that it needs the data no longer."""

    digest: str
    idf: IdfTables
    article_hashes: np.ndarray


@dataclass(frozen=True)
class Run:
    folder: Path
    config: Config
    data: DataSettings
    vocabulary: Vocabulary
    assets: dict[str, str]
    corpus: CorpusFacts | None  # None in a run that was imported and never trained.
    history: History = dataclasses.field(default_factory=History)

    @classmethod
    def open(cls, folder: Path, settings: Mapping[str, Any] = {}, vocab_path: str = "") -> Self:
        """The stored run under `settings`. Whatever contradicts it is refused."""
        if not is_run(folder):
            raise UserError(
                f"there is no run in {folder}; train one, check --log_root and --exp_name, "
                "or use --pretrained=news"
            )
        record = _read_record(folder)
        try:
            stored, data = Config.restore(record["config"]), DataSettings(**record["data"])
            history = History(**record.get("history", {}))
        except (UserError, TypeError) as error:
            raise UserError(f"{folder / _RECORD} is damaged: {error}") from error
        config = stored.updated(settings, history.scalable)
        vocabulary = Vocabulary.read(folder / "vocab")
        if vocabulary.digest != record["vocab_digest"]:
            raise DamagedFileError(folder / "vocab")
        if (
            vocab_path
            and Vocabulary.read(Path(vocab_path), len(vocabulary)).digest != vocabulary.digest
        ):
            raise UserError(f"--vocab_path={vocab_path} differs from the vocabulary of this run")
        assets = {
            path.name: path.read_text(errors="replace")
            for path in (folder / "assets").glob("[!.]*")
        }
        if _model_digest(record["config"], assets) != record["model_digest"]:
            raise UserError(f"{folder} is damaged: its model's sizes or assets have been changed")
        facts = _read_facts(folder / "corpus.npz")
        return cls(folder, config, data, vocabulary, assets, facts, history)

    def create(self, progress: Progress, arrays: NamedArrays) -> None:
        """Writes a new run. It counts as one only once the last file, its record, is in place."""
        (self.folder / _UNFINISHED).touch()
        for leftover in ("checkpoints", "assets"):
            files.remove(self.folder / leftover)
        self.vocabulary.write(self.folder / "vocab")
        for name, text in self.assets.items():
            files.write_text(self.folder / "assets" / name, text)
        self.save_checkpoint(progress, arrays)
        if self.history.pretrained:
            shutil.copyfile(self.checkpoint_paths()[0], self.start_path)
        self.save_settings()

    def save_settings(self) -> None:
        if self.corpus is not None:
            facts = {"digest": np.asarray(self.corpus.digest), "hashes": self.corpus.article_hashes}
            write_arrays(self.folder / "corpus.npz", (facts | self.corpus.idf.to_arrays()).items())
        record = {
            "config": dataclasses.asdict(self.config),
            "data": dataclasses.asdict(self.data),
            "history": dataclasses.asdict(self.history),
            "vocab_digest": self.vocabulary.digest,
            "model_digest": _model_digest(dataclasses.asdict(self.config), self.assets),
        }
        files.write_record(self.folder / _RECORD, FORMAT_VERSION, record)
        (self.folder / _UNFINISHED).unlink(missing_ok=True)

    @property
    def idf(self) -> IdfTables | None:
        return None if self.corpus is None else self.corpus.idf

    @property
    def held_out_path(self) -> str:
        """The prepared folder of the pairs that training held out, if it did."""
        name = Path(self.history.held_out).name
        return str(self.folder / "prepared" / name) if name else ""

    def checkpoint_paths(self) -> list[Path]:
        """Newest first. Their serial numbers order them, since a restored step can be earlier."""
        paths = [
            p for p in (self.folder / "checkpoints").glob("*") if _CHECKPOINT.fullmatch(p.name)
        ]
        return sorted(paths, key=_serial, reverse=True)

    def load_checkpoint(self, which: str = "latest", prefix: str = "") -> Checkpoint:
        """The `best` checkpoint, the `latest` that is whole or, for "", the one to use."""
        if which == "best" or (not which and self._best_is_current()):
            if not self._best.exists():
                raise UserError(
                    f"{self.folder} has no best checkpoint; validate or run --mode=eval"
                )
            return Checkpoint.read(self._best, prefix)
        damaged: set[Path] = set()
        # The list is made anew each time, because a live trainer prunes it.
        while untried := [path for path in self.checkpoint_paths() if path not in damaged]:
            try:
                return Checkpoint.read(untried[0], prefix)
            except FileNotFoundError:
                damaged.add(untried[0])
            except DamagedFileError as error:
                _log.warning("%s; falling back to the checkpoint before it.", error)
                damaged.add(untried[0])
        raise UserError(f"{self.folder / 'checkpoints'} holds no whole checkpoint")

    def save_checkpoint(self, progress: Progress, arrays: NamedArrays) -> None:
        earlier = self.checkpoint_paths()
        name = f"{_serial(earlier[0]) + 1 if earlier else 0:06d}-step-{progress.step}.npz"
        write_checkpoint(self.folder / "checkpoints" / name, progress, arrays)
        for path in earlier[self.config.keep_checkpoints - 1 :]:
            path.unlink(missing_ok=True)

    def offer_best(self, progress: Progress, arrays: NamedArrays, rules: bool) -> bool:
        """Keeps these arrays as the best checkpoint if `progress.loss` beats the stored one's.

        Losses on different data cannot be compared: there the offer wins only if it `rules`.
        Nor can those with and without coverage, where the newer phase wins.
        """
        with locks.in_turn(self.folder / "best.lock"):
            if rules or not self._best.exists() or self._is_comparable(progress):
                files.write_text(self._compared, str(progress.step))
            with contextlib.suppress(FileNotFoundError, DamagedFileError):
                best = read_progress(self._best)
                if best.loss_data != progress.loss_data:
                    if not rules:
                        _log.info("The best checkpoint was chosen on other data, and stays.")
                        return False
                elif (not best.coverage, best.loss) <= (not progress.coverage, progress.loss):
                    return False
            files.remove_partials(self._best.parent)
            write_checkpoint(self._best, progress, arrays)
        return True

    def replace_best(self, checkpoint: Checkpoint) -> None:
        with locks.in_turn(self.folder / "best.lock"):
            write_checkpoint(self._best, checkpoint.progress, checkpoint.arrays.items())

    @property
    def start_path(self) -> Path:
        """The weights that a fine-tuned run began with."""
        return self.folder / "checkpoints" / "start.npz"

    def _is_comparable(self, progress: Progress) -> bool:
        with contextlib.suppress(DamagedFileError):
            return read_progress(self._best).loss_data == progress.loss_data
        return True

    def _best_is_current(self) -> bool:
        """Not if training has gone on, unvalidated, since it was chosen."""
        try:
            best = read_progress(self._best)
        except (FileNotFoundError, DamagedFileError):
            return False
        latest = self.load_checkpoint("latest", NO_ARRAYS).progress
        validates = latest.loss is not None and (self.data.eval_data_path or self.history.held_out)
        compared = self._compared.exists() and self._compared.read_text() == str(latest.step)
        return best.coverage == latest.coverage and bool(validates or compared)

    @property
    def _compared(self) -> Path:
        """Holds the step of the last checkpoint that competed with the best."""
        return self.folder / "best" / "compared_up_to"

    @property
    def _best(self) -> Path:
        return self.folder / "best" / "checkpoint.npz"


@contextlib.contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Holds the run's lock. If the block fails before there is a run, what it made is removed."""
    created = missing_folders(folder)
    if not created and not is_run(folder) and not (folder / _UNFINISHED).exists():
        ours = (_LOCK, "prepared")
        if any(path.name not in ours and not files.is_partial(path) for path in folder.iterdir()):
            raise UserError(f"{folder} holds files but no run; choose another --exp_name")
    folder.mkdir(parents=True, exist_ok=True)
    with locks.exclusive(folder / _LOCK, f"another process is training {folder}"):
        for name in ("checkpoints", "prepared"):
            files.remove_partials(folder / name)
        try:
            yield
        finally:
            remove_unless_run(created)


def missing_folders(folder: Path) -> list[Path]:
    """What making `folder` would create: itself, and then its parents."""
    return [path for path in (folder, *folder.parents) if not path.exists()]


def remove_unless_run(created: list[Path]) -> None:
    """Undoes the making of `missing_folders`, if no run came of it. A parent in use stays."""
    if created and not is_run(created[0]):
        files.remove(created[0])
        with contextlib.suppress(OSError):
            for parent in created[1:]:
                parent.rmdir()


@contextlib.contextmanager
def sole_experimenter(folder: Path) -> Iterator[None]:
    """Holds the lock of a folder of runs. The lock's file also marks the folder as such."""
    path = folder / "experiment.lock"
    if folder.exists() and not path.exists() and any(folder.iterdir()):
        raise UserError(f"{folder} holds files but no experiment; choose another --exp_name")
    folder.mkdir(parents=True, exist_ok=True)
    with locks.exclusive(path, f"another process is running the experiment in {folder}"):
        yield


def is_being_trained(folder: Path) -> bool:
    return locks.is_held(folder / _LOCK)


def _read_record(folder: Path) -> dict[str, Any]:
    return files.read_record(folder / _RECORD, FORMAT_VERSION, _RECORD_FIELDS, {"history": dict})


def _model_digest(settings: Mapping[str, Any], assets: Mapping[str, str]) -> str:
    """Of all that sizes the model, so that a damaged size is found before it is allocated."""
    sizes = {name: value for name, value in settings.items() if name in FIXED}
    return hashlib.sha256(json.dumps([sizes, assets], sort_keys=True).encode()).hexdigest()


def _serial(checkpoint: Path) -> int:
    return int(checkpoint.name.partition("-")[0])


def _read_facts(path: Path) -> CorpusFacts | None:
    if not path.exists():
        return None
    with ArrayFile(path) as arrays:
        return CorpusFacts(str(arrays["digest"]), IdfTables.from_arrays(arrays), arrays["hashes"])
