"""The end of training: what validation chooses for the run, and how good the run has become."""

import dataclasses
import hashlib
import logging
import shlex
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import regex

from data_pipeline.documents import Document
from data_pipeline.examples import Example
from pgn_keras.evaluation.rouge import count_words, is_scorable, score_summary
from pgn_keras.evaluation.statistics import lead_of_length
from pgn_keras.evaluation.table import MEASURES, aligned
from pgn_keras.settings.command import Options
from pgn_keras.settings.config import Config
from pgn_keras.storage.checkpoints import WEIGHTS, Checkpoint
from pgn_keras.storage.loading import load_for_decoding
from pgn_keras.storage.runs import Run
from pgn_keras.training.fine_tuning import Source
from pgn_keras.training.fitting import as_flag
from pgn_keras.training.learner import Learner
from pgn_keras.training.trials import Summarizers, Trial
from pgn_keras.training.tuning import TUNED, Tuner, better_style

_ARTICLES_FOR_FITTING = 200
_FEW_ARTICLES = 30
_SAMPLES = 3
_SEARCH = (*TUNED, "max_enc_steps", "max_dec_steps", "sentences", "max_words")
_CONTROLS = regex.compile(r"[\p{Cc}\s]+")  # A terminal would act on some of them.

_log = logging.getLogger(__name__)


def score_start(source: Source, config: Config, validation: Sequence[Example]) -> dict[str, Any]:
    """`History.start`. It is measured first, as the source may be gone by the end."""
    if not (documents := _documents(config, validation)):
        return {}
    model = load_for_decoding(source.run, source.checkpoint, {})
    own = model.config
    trial = Summarizers(model).try_out(own, documents)
    return {
        "data": _digest(documents),
        "rouge": trial.scores.mean(0).tolist(),
        "words": trial.words,
        "settings": {name: getattr(own, name) for name in _SEARCH} | {"style": own.summary_style},
    }


def conclude(run: Run, learner: Learner, validation: Sequence[Example], options: Options) -> str:
    """Stores the choices in the run, and returns the verdict. `learner` is of no use afterwards."""
    step, lines = learner.progress.step, list[str]()
    documents = _documents(run.config, validation)
    if step and step != run.history.judged_step and documents:
        run, lines = _judge(run, learner, documents)
    if step != run.history.judged_step:
        history = dataclasses.replace(run.history, judged_step=step)
        dataclasses.replace(run, history=history).save_settings()
    named = ["--log_root=" + options.log_root] * (options.log_root != Options.log_root)
    command = shlex.join(["pgn-summarize", *named, f"--exp_name={options.exp_name}"])
    if lines:
        return "\n".join([*lines, f"Next: {command} FILE"])
    _log.info("Next: %s FILE", command)
    return ""


def _judge(run: Run, learner: Learner, documents: list[Document]) -> tuple[Run, list[str]]:
    _log.info("Summarizing %d validation articles, for the verdict.", len(documents))
    explicit, checkpoint = run.history.explicit, run.load_checkpoint("", WEIGHTS)
    learner.take_weights(checkpoint)
    trials = Tuner(learner.summarizers, documents, explicit).styles(learner.config)
    styled = [t for t in trials if "style" in explicit and t.config.style == run.config.style]
    chosen = styled[0] if styled else better_style(trials)
    settings = {name: getattr(trials[-1].config, name) for name in TUNED}
    settings |= {"style": chosen.config.style} if len(trials) > 1 else {}
    rows = [row for trial in trials for row in _rows(trial, trial is chosen)]
    note = f"The run will use the checkpoint of step {checkpoint.progress.step}"

    start = run.history.start
    if start.get("data") == _digest(documents):
        rows.append(_row("starting model", start["rouge"], start["words"]))
        if chosen.scores.mean() < np.mean(start["rouge"]) and run.start_path.exists():
            settings = {n: v for n, v in start["settings"].items() if n not in explicit}
            chosen = _return_to_start(run, learner, settings, documents)
            rows = [[row[0].removesuffix(" *"), *row[1:]] for row in rows]
            rows.append(_row("starting weights *", chosen.scores.mean(0), chosen.words))
            note = "Training did not help, so the run will use its starting weights"
    flags = [as_flag(n, v) for n, v in settings.items() if v != getattr(run.config, n)]
    lines = [
        "",
        *aligned(
            [
                ["Validation", *MEASURES, "Words"],
                *rows,
                ["references", "", "", "", f"{chosen.reference_words:.1f}"],
            ]
        ),
        "",
        f"Measured on {len(documents)} articles, which also chose the checkpoint and the settings."
        + (" That is too few to be sure of." if len(documents) < _FEW_ARTICLES else ""),
        f"* {note}{', with ' if flags else ''}{' '.join(flags)}.",
        "",
        *(
            line
            for result in chosen.results[:_SAMPLES]
            for line in _sample(result.document, result.summary.summary)
        ),
    ]
    return dataclasses.replace(run, config=dataclasses.replace(run.config, **settings)), lines


def _return_to_start(
    run: Run, learner: Learner, settings: dict[str, Any], documents: list[Document]
) -> Trial:
    start = Checkpoint.read(run.start_path)
    run.replace_best(start)
    learner.take_weights(start)
    return learner.summarizers.try_out(dataclasses.replace(learner.config, **settings), documents)


def _documents(config: Config, validation: Sequence[Example]) -> list[Document]:
    wanted = config.rouge_examples
    count = max(wanted, _ARTICLES_FOR_FITTING) if wanted and config.fit_to_data else wanted
    usable = [
        e for e in validation if is_scorable(text := e.summary.decode()) and count_words(text)
    ]
    return [example.document for example in usable[:count]]


def _digest(documents: Sequence[Document]) -> str:
    return hashlib.sha256(ascii([(d.article, d.summary) for d in documents]).encode()).hexdigest()


def _rows(trial: Trial, is_chosen: bool) -> list[list[str]]:
    """A style's row, and that of the articles' first words, as many as it writes on average."""
    leads = [
        lead_of_length([word.decode() for word in result.article_words], round(trial.words))
        for result in trial.results
    ]
    scores = [
        score_summary(r.reference, lead) for r, lead in zip(trial.results, leads, strict=True)
    ]
    return [
        _row(trial.config.summary_style + " *" * is_chosen, trial.scores.mean(0), trial.words),
        _row("  lead of that length", np.mean(scores, 0), np.mean(list(map(count_words, leads)))),
    ]


def _row(name: str, rouge: Any, words: Any) -> list[str]:
    return [name, *(f"{score:.2f}" for score in rouge), f"{words:.1f}"]


def _sample(document: Document, summary: str) -> list[str]:
    texts = {"Article": document.article[:2000], "Summary": summary, "Reference": document.summary}
    widths = {"Article": 200, "Summary": 600, "Reference": 600}
    return [
        *(
            f"{name + ':':<11}{textwrap.shorten(_CONTROLS.sub(' ', text or ''), widths[name])}"
            for name, text in texts.items()
        ),
        "",
    ]
