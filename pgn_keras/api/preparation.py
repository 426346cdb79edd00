"""Any corpus to sharded TFRecords, a vocabulary and IDF tables."""

import itertools
from pathlib import Path

from data_pipeline import files
from data_pipeline.corpus import Corpus, is_prepared
from data_pipeline.errors import UserError
from data_pipeline.examples import open_documents
from data_pipeline.preparation import prepare, report_unknown_rate
from data_pipeline.vocabulary import Vocabulary
from pgn_keras.settings.command import Command, DataSettings
from pgn_keras.settings.config import Config


def prepare_folder(command: Command) -> Corpus:
    options, data = command.options, DataSettings(**command.data)
    size, output = Config.create(command.settings).vocab_size, Path(options.output)
    if not data.data_path:
        raise UserError("--mode=prepare needs --data_path")
    replacing = output.exists() and any(output.iterdir())
    if replacing and not (is_prepared(options.output) and Corpus.owns_everything_in(output)):
        raise UserError(
            f"--output={output} exists and holds more than prepared data; choose another"
        )
    if replacing and not options.overwrite:
        raise UserError(f"--output={output} exists; add --overwrite to replace it")

    vocabulary = Vocabulary.read(Path(options.vocab_path)) if options.vocab_path else None
    documents = open_documents(data.data_path, data.read_options("train"))
    with files.atomic_directory(output) as folder:
        corpus = prepare(
            itertools.islice(documents, data.max_examples), folder, data.data_path, size, vocabulary
        )
        vocabulary = corpus.vocabulary(size)
        report_unknown_rate(corpus.idf(vocabulary).unknown_rate)
        if replacing:
            files.remove(output.resolve())
    return Corpus.open(output)
