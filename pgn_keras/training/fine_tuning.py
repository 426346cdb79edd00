"""--pretrained in training: a new run's settings, words and weights, from those of another."""

import dataclasses
import logging
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from data_pipeline.corpus import Corpus
from data_pipeline.errors import UserError
from data_pipeline.vocabulary import UNK_ID, Vocabulary
from pgn_keras.settings.config import Config
from pgn_keras.settings.overrides import SCHEDULE
from pgn_keras.storage import ready_models
from pgn_keras.storage.checkpoints import WEIGHTS, Checkpoint, Progress
from pgn_keras.storage.runs import Run

_FEWEST_USES = 5  # A rarer word is better copied as unknown than given a vector of its own.
_MOST_NEW_WORDS = 5000
_RATE_TIMES_WIDTH = 0.32  # Adam's best rate falls as layers widen.
_LONGEST_SOURCE = 512

# The axis on which a weight has a slice for each word.
_WORD_AXES = {
    "embedding/matrix": 0,
    "salience.words/matrix": 0,
    "edges.words/matrix": 0,
    "generator/kernel": 1,
    "generator/bias": 0,
}

_log = logging.getLogger(__name__)


class Source(NamedTuple):
    """The run to start from. It is only read."""

    run: Run
    checkpoint: Checkpoint

    @classmethod
    def open(cls, pretrained: str, which: str, vocab_path: str) -> Self:
        run = Run.open(ready_models.locate(pretrained), vocab_path=vocab_path)
        return cls(run, run.load_checkpoint(which, WEIGHTS))

    def config(self, settings: Mapping[str, Any]) -> Config:
        """Its architecture and its search, with a fresh schedule, under `settings`."""
        stored, usual = self.run.config, Config.create({"model": self.run.config.model})
        fresh: dict[str, Any] = {
            "fit_to_data": True,
            "coverage": self.checkpoint.progress.coverage,
            "coverage_from_step": None,
            "pretrained_embeddings": "",
            "decode_enc_steps": None,
            "max_target_steps": None,
            "optimizer": "adam",
            "lr_decay": "linear",
            "max_steps": 1000,
            "warmup_steps": 50,
            "bert_warmup_steps": 100,
            "log_every": 10,
        }
        chosen_before = (
            "style",
            "sentences",
            "max_words",
            "length_scale",
            "copy_strictness",
            "n_best",
            "temperature",
        )
        fresh |= {name: getattr(usual, name) for name in (*chosen_before, "rouge_examples")}
        if stored.model == "presumm":
            fresh["lr"] = usual.learning_rate / 10
        else:
            fresh |= {
                "lr": min(_RATE_TIMES_WIDTH / stored.hidden_dim, 0.004),
                "dropout": max(stored.dropout, 0.4),  # A small corpus is soon learned by heart.
                "batch_size": 16,
                "accumulation_steps": 1,
                "max_enc_steps": _LONGEST_SOURCE if stored.salience else usual.max_enc_steps,
            }
        words, size = len(self.run.vocabulary), settings.get("vocab_size")
        if size and size < words:
            raise UserError(f"--vocab_size={size} is less than the {words} words of --pretrained")
        fresh["vocab_size"] = words + _MOST_NEW_WORDS if size is None else size
        return dataclasses.replace(stored, **fresh).updated(settings, SCHEDULE, "--pretrained")

    def vocabulary(self, corpus: Corpus, size: int) -> Vocabulary:
        """Its own words, which keep their ids, and then the frequent ones that it lacks."""
        known = self.run.vocabulary.counts
        lacking = [pair for pair in corpus.vocabulary(0).counts.items() if pair[0] not in known]
        frequent = [(w, n) for w, n in lacking if n.isdecimal() and int(n) >= _FEWEST_USES]
        added = frequent[: size - len(self.run.vocabulary) if size else None]
        _log.info("The vocabulary grows by %d words of this corpus.", len(added))
        return Vocabulary(known | dict(added))

    def first_checkpoint(self, config: Config, vocabulary: Vocabulary) -> Checkpoint:
        """A new word starts as a copy of [UNK], which it was, with a share of its probability."""
        before = len(self.run.vocabulary)
        counts = np.array(list(vocabulary.counts.values())[before - 4 :], float)
        arrays = dict(self.checkpoint.arrays)
        if config.recon != self.run.config.recon:
            arrays = {
                n: a for n, a in arrays.items() if not n.startswith(f"{WEIGHTS}reconstructor")
            }
        for name, array in arrays.items():
            axis = _WORD_AXES.get(name.removeprefix(WEIGHTS))
            if axis is not None and config.model != "presumm":  # BERT's pieces spell any word.
                added = np.take(array, [UNK_ID] * len(counts), axis)
                if array.ndim == 1:
                    added += np.log(counts / math.fsum(counts)).astype(array.dtype)
                arrays[name] = np.concatenate([array, added], axis)
        return Checkpoint(Progress(coverage=self.checkpoint.progress.coverage), arrays)
