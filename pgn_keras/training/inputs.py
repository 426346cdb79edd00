"""From a train command to the run that it makes or continues, and that run's data."""

import dataclasses
import hashlib
import itertools
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline import corpus as corpus_format
from data_pipeline import files
from data_pipeline.corpus import Corpus, is_prepared
from data_pipeline.errors import UserError
from data_pipeline.examples import Example, open_documents
from data_pipeline.preparation import TOKENIZER_VERSION, prepare, report_unknown_rate
from data_pipeline.readers import fingerprint
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.checkpoints import NO_ARRAYS
from pgn_keras.command import SYNTHETIC, Command, DataSettings
from pgn_keras.config import Config
from pgn_keras.models import architecture
from pgn_keras.run_directory import CorpusFacts, Run, is_run

_KEY_DIGITS = 16

_log = logging.getLogger(__name__)


class Inputs(NamedTuple):
    run: Run  # As it will be. Nothing of it has been written yet.
    corpus: Corpus
    validation: list[Example]
    in_use: list[Path]  # The prepared folders that these come from.


def gather_inputs(command: Command) -> Inputs:
    """Prepares the data within the run's folder, unless it is prepared already."""
    cache = command.options.run_folder / "prepared"
    before = set(cache.glob("*"))
    try:
        return _gather(command)
    except BaseException:
        for path in set(_preparations(cache)) - before:  # A refused command leaves no copy.
            files.remove(path)
        raise


def _gather(command: Command) -> Inputs:
    options, folder = command.options, command.options.run_folder
    stored = Run.open(folder, command.settings, options.vocab_path) if is_run(folder) else None
    config = stored.config if stored else Config.create(command.settings)
    data = _data_settings(command, stored)
    if not stored and is_prepared(data.data_path) and "vocab_size" not in command.settings:
        config = dataclasses.replace(
            config, vocab_size=Corpus.open(Path(data.data_path)).vocab_size
        )
    # What can fail quickly comes before the preparation of the training data, which can be long.
    assets = stored.assets if stored else architecture(config).fetch_assets(config)
    vocabulary = stored.vocabulary if stored else None
    if vocabulary is None and options.vocab_path:
        vocabulary = Vocabulary.read(Path(options.vocab_path), config.vocab_size)
    cache = PreparedData(folder / "prepared", config.vocab_size)
    held_out = cache.corpus(data.for_validation(), "validation") if data.eval_data_path else None
    corpus = cache.corpus(data, "train")

    vocabulary = vocabulary or corpus.vocabulary(config.vocab_size)
    facts = stored.corpus if stored else None
    if facts is None or facts.digest != corpus.digest:
        hashes = corpus.article_hashes()
        if stored and facts:
            _refuse_unused_data(stored, command)
            hashes = np.union1d(facts.article_hashes, hashes)  # The weights have seen both.
        facts = CorpusFacts(corpus.digest, corpus.idf(vocabulary), hashes)
    report_unknown_rate(facts.idf.unknown_rate)
    validation = []
    if held_out is not None:
        check_overlap(held_out, facts.article_hashes)
        validation = _evenly_spaced(held_out, config.eval_examples)
    run = Run(folder, config, data, vocabulary, assets, facts)
    return Inputs(run, corpus, validation, [c.folder.resolve() for c in (corpus, held_out) if c])


def drop_unused_preparations(inputs: Inputs) -> None:
    named = [
        Path(path).resolve() for path in vars(inputs.run.data).values() if isinstance(path, str)
    ]
    for path in _preparations(inputs.run.folder / "prepared"):
        if not any(kept.is_relative_to(path.resolve()) for kept in (*inputs.in_use, *named)):
            files.remove(path)


def _preparations(folder: Path) -> list[Path]:
    """Only what `PreparedData` made. Whatever else a user keeps there is theirs."""
    ours = (path for path in folder.glob("[0-9a-f]" * _KEY_DIGITS) if not path.is_symlink())
    return [path for path in ours if is_prepared(str(path)) and Corpus.owns_everything_in(path)]


def _refuse_unused_data(stored: Run, command: Command) -> None:
    """New data needs steps to be learned in, and the demo's model is of no use for it."""
    step = stored.load_checkpoint(prefix=NO_ARRAYS).progress.step
    is_demo = stored.data.data_path == SYNTHETIC and "max_steps" not in command.settings
    if step >= stored.config.max_steps or is_demo:
        raise UserError(
            f"{stored.folder} has been trained for {step} steps on other data. For a new run, "
            f"choose another --exp_name; to go on with this data, set --max_steps above {step}"
        )


def check_overlap(held_out: Corpus, trained_hashes: np.ndarray) -> None:
    shared = np.isin(held_out.article_hashes(), trained_hashes)
    report_overlap(int(shared.sum()), held_out.examples)


def report_overlap(shared: int, total: int) -> None:
    if shared:
        _log.warning(
            "%d of the %d evaluated articles are also in the training data.", shared, total
        )


def _data_settings(command: Command, stored: Run | None) -> DataSettings:
    given = {name: getattr(DataSettings(**command.data).anchored(), name) for name in command.data}
    if not given.get("data_path"):
        given.pop("data_path", None)
    if stored is None:
        built_in = DataSettings(data_path=SYNTHETIC, eval_data_path=SYNTHETIC)
        return dataclasses.replace(DataSettings() if "data_path" in given else built_in, **given)
    before = stored.data
    if given.get("data_path", before.data_path) != before.data_path:
        # How the old data was read says nothing about the new.
        kept = "" if before.eval_data_path == SYNTHETIC else before.eval_data_path
        before = DataSettings(eval_data_path=kept, eval_summary_path=before.eval_summary_path)
    if given.get("eval_data_path", before.eval_data_path) != before.eval_data_path:
        before = dataclasses.replace(before, eval_summary_path="")
    data = dataclasses.replace(before, **given)
    if not data.data_path:
        raise UserError("this run has not been trained here yet, so it needs --data_path")
    return data


class PreparedData(NamedTuple):
    """Prepared corpora, each named by a digest of all that went into it."""

    folder: Path
    vocab_size: int

    def corpus(self, data: DataSettings, usual_split: str) -> Corpus:
        data_path, limit, options = (
            data.data_path,
            data.max_examples,
            data.read_options(usual_split),
        )
        if is_prepared(data_path):
            corpus = Corpus.open(Path(data_path))
            if limit is None:
                return corpus
            source = corpus.digest
        else:
            source = fingerprint(data_path, options)
        key = (source, limit, TOKENIZER_VERSION, corpus_format.FORMAT_VERSION)
        destination = self.folder / hashlib.sha256(repr(key).encode()).hexdigest()[:_KEY_DIGITS]
        if not destination.exists():
            documents = itertools.islice(open_documents(data_path, options), limit)
            with files.atomic_directory(destination) as partial:
                prepare(documents, partial, f"{data_path} ({options.split})", self.vocab_size)
        return Corpus.open(destination)


def _evenly_spaced(corpus: Corpus, count: int) -> list[Example]:
    chosen = set(
        np.linspace(0, corpus.examples - 1, min(count, corpus.examples))
        .round()
        .astype(int)
        .tolist()
    )
    rows = zip(corpus.documents(), corpus.features("article", "summary"), strict=True)
    return [
        Example(document, *pair) for index, (document, pair) in enumerate(rows) if index in chosen
    ]
