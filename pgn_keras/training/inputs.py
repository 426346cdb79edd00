"""From a train command to the run that it makes or continues, and that run's data."""

import contextlib
import dataclasses
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline import files
from data_pipeline.corpus import Corpus, is_prepared
from data_pipeline.errors import UserError
from data_pipeline.examples import Example
from data_pipeline.preparation import report_unknown_rate
from data_pipeline.readers import is_on_disk, named_split
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.evaluation.overlap import check_overlap
from pgn_keras.models import ARCHITECTURES
from pgn_keras.settings.command import SYNTHETIC, Command, DataSettings
from pgn_keras.settings.config import Config
from pgn_keras.storage import ready_models
from pgn_keras.storage.checkpoints import NO_ARRAYS
from pgn_keras.storage.history import History
from pgn_keras.storage.runs import CorpusFacts, Run, is_run
from pgn_keras.training.fine_tuning import Source
from pgn_keras.training.fitting import Shape, fit
from pgn_keras.training.prepared_data import PreparedData

_log = logging.getLogger(__name__)


class Inputs(NamedTuple):
    run: Run  # As it will be. Nothing of it has been written yet.
    corpus: Corpus
    validation: list[Example]
    in_use: list[Path]  # The prepared folders that these come from.
    source: Source | None  # What a new run starts from.


def gather_inputs(command: Command) -> Inputs:
    """Prepares the data within the run's folder, unless it is prepared already."""
    cache = PreparedData(command.options.run_folder / "prepared", 0)
    before = set(cache.own_folders())
    try:
        return _gather(command, cache)
    except UserError:
        for path in set(cache.own_folders()) - before:  # A refused command leaves no copy.
            files.remove(path)
        raise


def drop_unused_preparations(inputs: Inputs) -> None:
    named = [Path(p).resolve() for p in vars(inputs.run.data).values() if isinstance(p, str)]
    for path in PreparedData(inputs.run.folder / "prepared", 0).own_folders():
        if not any(kept.is_relative_to(path.resolve()) for kept in (*inputs.in_use, *named)):
            files.remove(path)


def _gather(command: Command, cache: PreparedData) -> Inputs:
    options, folder = command.options, command.options.run_folder
    stored = Run.open(folder, command.settings, options.vocab_path) if is_run(folder) else None
    history, data = _history(command, stored), _data_settings(command, stored)
    source = None
    if options.pretrained and not stored:
        source = Source.open(options.pretrained, options.checkpoint, options.vocab_path)
    config = _config(command, data, stored, source)
    earlier = stored or (source.run if source else None)
    # What can fail quickly comes before the preparation of the training data, which can be long.
    assets = earlier.assets if earlier else ARCHITECTURES[config.model].fetch_assets(config)
    vocabulary = stored.vocabulary if stored else None
    if not earlier and options.vocab_path:
        vocabulary = Vocabulary.read(Path(options.vocab_path), config.vocab_size)
    cache = cache._replace(vocab_size=config.vocab_size)
    if config.fit_to_data and not data.eval_data_path and _has_validation_split(data):
        _log.info("No --eval_data_path: validating on the validation files of --data_path.")
        data = dataclasses.replace(data, eval_data_path=data.data_path)
    held_out = cache.corpus(data.for_validation(), "validation") if data.eval_data_path else None
    if config.fit_to_data and held_out is None:
        corpus, held_out = cache.parted(data)
    else:
        corpus = cache.corpus(data, "train")
    part = held_out.folder.name if held_out and not data.eval_data_path else ""

    if source:
        vocabulary = source.vocabulary(corpus, config.vocab_size)
    vocabulary = vocabulary or corpus.vocabulary(config.vocab_size)
    if stored and stored.corpus and stored.corpus.digest != corpus.digest:
        _refuse_unused_data(stored, command)
    facts = _facts(corpus, vocabulary, earlier.corpus if earlier else None, stored, history)
    report_unknown_rate(facts.idf.unknown_rate)
    if config.fit_to_data and not stored:
        config = fit(config, command.explicit, Shape.of(corpus), source is not None)
    validation = []
    if held_out is not None:
        check_overlap(held_out, facts.article_hashes)
        validation = _evenly_spaced(held_out, config.eval_examples)
    history = dataclasses.replace(history, held_out=part)
    run = Run(folder, config, data, vocabulary, assets, facts, history)
    in_use = [c.folder.resolve() for c in (corpus, held_out) if c]
    return Inputs(run, corpus, validation, in_use, source)


def _history(command: Command, stored: Run | None) -> History:
    options, before = command.options, stored.history if stored else History()
    pretrained = ready_models.anchored(options.pretrained)
    if stored and pretrained not in ("", before.pretrained):
        raise UserError(
            f"{stored.folder} exists, and did not start from --pretrained={options.pretrained}; "
            "choose another --exp_name, or drop --pretrained to resume it"
        )
    return dataclasses.replace(
        before,
        preset=options.preset or before.preset,
        pretrained=pretrained or before.pretrained,
        explicit=sorted({*before.explicit, *command.explicit} - command.inherited),
    )


def _config(
    command: Command, data: DataSettings, stored: Run | None, source: Source | None
) -> Config:
    if stored:
        return stored.config
    if source:
        return source.config(command.settings)
    config = Config.create(command.settings)
    if is_prepared(data.data_path) and "vocab_size" not in command.settings:
        return dataclasses.replace(config, vocab_size=Corpus.open(Path(data.data_path)).vocab_size)
    return config


def _has_validation_split(data: DataSettings) -> bool:
    if not is_on_disk(data.data_path) or is_prepared(data.data_path):
        return False
    with contextlib.suppress(UserError):
        own, other = data.read_options("train"), data.for_validation().read_options("validation")
        splits = [named_split(data.data_path, options) for options in (own, other)]
        return splits == ["train", "validation"]
    return False


def _facts(
    corpus: Corpus,
    vocabulary: Vocabulary,
    earlier: CorpusFacts | None,
    stored: Run | None,
    history: History,
) -> CorpusFacts:
    """The weights have seen the `earlier` data too."""
    if stored and earlier and earlier.digest == corpus.digest:
        return earlier
    idf, hashes = corpus.idf(vocabulary), corpus.article_hashes()
    if earlier:
        hashes = np.union1d(earlier.article_hashes, hashes)
        idf = idf.pooled_with(earlier.idf) if history.pretrained else idf
    return CorpusFacts(corpus.digest, idf, hashes)


def _refuse_unused_data(stored: Run, command: Command) -> None:
    """New data needs steps to be learned in, and the demo's model is of no use for it."""
    step = stored.load_checkpoint(prefix=NO_ARRAYS).progress.step
    has_ended = stored.data.data_path == SYNTHETIC or stored.history.judged_step == step
    if step >= stored.config.max_steps or (has_ended and "max_steps" not in command.explicit):
        raise UserError(
            f"{stored.folder} has been trained for {step} steps on other data. Choose another "
            f"--exp_name for a new run, and add --pretrained={stored.folder} to start it from this "
            f"one. Or set --max_steps above {step} to go on"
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
        kept = "" if before.eval_data_path == before.data_path else before.eval_data_path
        before = DataSettings(eval_data_path=kept, eval_summary_path=before.eval_summary_path)
    if given.get("eval_data_path", before.eval_data_path) != before.eval_data_path:
        before = dataclasses.replace(before, eval_summary_path="")
    data = dataclasses.replace(before, **given)
    if not data.data_path:
        raise UserError("this run has not been trained here yet, so it needs --data_path")
    return data


def _evenly_spaced(corpus: Corpus, count: int) -> list[Example]:
    places = np.linspace(0, corpus.examples - 1, min(count, corpus.examples))
    chosen = set(places.round().astype(int).tolist())
    rows = zip(corpus.documents(), corpus.features("article", "summary"), strict=True)
    return [
        Example(document, *pair) for index, (document, pair) in enumerate(rows) if index in chosen
    ]
