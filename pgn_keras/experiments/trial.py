"""One row of a table at one seed: a run, and the scores that it leaves in its folder."""

import dataclasses
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

from data_pipeline.corpus import Corpus
from data_pipeline.errors import UserError
from data_pipeline.writers import record_file
from pgn_keras.decoding.results import decode_documents
from pgn_keras.decoding.text_summarizer import TextSummarizer
from pgn_keras.evaluation.scoreboard import sentence_lines
from pgn_keras.experiments.measures import Measures, measure
from pgn_keras.settings.command import Command
from pgn_keras.settings.config import Config
from pgn_keras.storage.checkpoints import WEIGHTS
from pgn_keras.storage.loading import load_for_decoding
from pgn_keras.storage.runs import Run, is_run
from pgn_keras.training.running import train_run


class Trial(NamedTuple):
    row: str
    seed: int
    command: Command  # What trains it.
    scored_on: Corpus

    @property
    def folder(self) -> Path:
        return self.command.options.run_folder

    @property
    def scores_path(self) -> Path:
        name = f"scores-{self.command.options.checkpoint}-{self.scored_on.digest[:12]}.jsonl"
        return self.folder / name

    def refuse_another_run(self, training: Corpus) -> None:
        """A run that was begun under other settings or on other data would falsify the table."""
        if not is_run(self.folder):
            return
        stored = Run.open(self.folder, vocab_path=self.command.options.vocab_path)
        wanted = dataclasses.asdict(Config.create(self.command.settings))
        differences = [
            f"--{name}={value}"
            for name, value in dataclasses.asdict(stored.config).items()
            if value != wanted[name]
        ]
        if stored.corpus is None or stored.corpus.digest != training.digest:
            differences.append("other training data")
        if differences:
            raise UserError(
                f"{self.folder} was made with {differences[0]}; "
                "delete that run or choose another --exp_name"
            )

    def carry_out(self) -> None:
        train_run(self.command, with_verdict=False)
        run = Run.open(self.folder)
        checkpoint = run.load_checkpoint(self.command.options.checkpoint, WEIGHTS)
        model = load_for_decoding(run, checkpoint, {})
        records, references, summaries = [], [], []
        for result in decode_documents(
            TextSummarizer(model, model.config), self.scored_on.documents()
        ):
            records.append({n: getattr(result.summary, n) for n in ("id", "summary", "tokens")})
            references.append(result.reference)
            summaries.append(sentence_lines(result))
        with record_file(str(self.scores_path), ()) as write:
            for record, measures in zip(records, measure(references, summaries), strict=True):
                write(record | measures._asdict())

    def read_scores(self) -> np.ndarray:
        """[N, the fields of `Measures`]."""
        try:
            records = map(json.loads, self.scores_path.read_bytes().splitlines())
            scores = np.array([[r[name] for name in Measures._fields] for r in records], float)
            return scores.reshape(self.scored_on.examples, len(Measures._fields))
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{self.scores_path} is damaged; delete it to score again") from error
