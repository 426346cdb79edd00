"""--mode=prepare: any corpus to sharded TFRecords, a vocabulary and IDF tables."""

from pgn_keras.api.preparation import prepare_folder
from pgn_keras.settings.command import Command


def run(command: Command) -> None:
    corpus = prepare_folder(command)
    words = len(corpus.vocabulary(corpus.vocab_size))
    print(f"{command.options.output}: {corpus.examples} examples, {words} words")
