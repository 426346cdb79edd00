"""The corpora that a run prepares for itself, and the part of one that it holds out."""

import hashlib
import itertools
import logging
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from data_pipeline import corpus as corpus_format
from data_pipeline import files
from data_pipeline.corpus import Corpus, article_hash, is_prepared
from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.examples import open_documents
from data_pipeline.preparation import TOKENIZER_VERSION, prepare
from data_pipeline.readers import fingerprint
from pgn_keras.settings.command import DataSettings

FEWEST_ARTICLES = 10

_KEY_DIGITS = 16


_log = logging.getLogger(__name__)


class PreparedData(NamedTuple):
    """Prepared corpora, each named by a digest of all that went into it."""

    folder: Path
    vocab_size: int

    def corpus(self, data: DataSettings, usual_split: str) -> Corpus:
        if is_prepared(data.data_path) and data.max_examples is None:
            return Corpus.open(Path(data.data_path))
        name = f"{data.data_path} ({data.split or usual_split})"
        return self._cached(_source(data, usual_split), name, lambda: _read(data, usual_split))

    def parted(self, data: DataSettings) -> tuple[Corpus, Corpus]:
        """The part to train on and the part to validate on.

        The articles with the lowest hashes are held out. So neither the order of the records nor a
        seed matters, and copies of an article stay on one side.
        """
        source, held = _source(data, "train"), set[bytes]()

        def part(is_held_out: bool) -> Iterator[Document]:
            if not held:
                held.update(_lowest_hashes(_read(data, "train"), data.data_path))
            return (d for d in _read(data, "train") if (_hash(d) in held) == is_held_out)

        held_out = self._cached((*source, "held out"), "the held-out part", lambda: part(True))
        training = self._cached((*source, "training"), data.data_path, lambda: part(False))
        _log.info(
            "No --eval_data_path: holding out %d of the %d pairs for validation.",
            held_out.examples,
            held_out.examples + training.examples,
        )
        return training, held_out

    def own_folders(self) -> list[Path]:
        """Whatever else a user keeps beside these is theirs."""
        named = (p for p in self.folder.glob("[0-9a-f]" * _KEY_DIGITS) if not p.is_symlink())
        return [p for p in named if is_prepared(str(p)) and Corpus.owns_everything_in(p)]

    def _cached(
        self, source: tuple[object, ...], name: str, documents: Callable[[], Iterable[Document]]
    ) -> Corpus:
        key = (*source, TOKENIZER_VERSION, corpus_format.FORMAT_VERSION)
        destination = self.folder / hashlib.sha256(repr(key).encode()).hexdigest()[:_KEY_DIGITS]
        if not destination.exists():
            stream = documents()
            with files.atomic_directory(destination) as partial:
                prepare(stream, partial, name, self.vocab_size)
        return Corpus.open(destination)


def _source(data: DataSettings, usual_split: str) -> tuple[object, ...]:
    if is_prepared(data.data_path):
        return Corpus.open(Path(data.data_path)).digest, data.max_examples
    return fingerprint(data.data_path, data.read_options(usual_split)), data.max_examples


def _read(data: DataSettings, usual_split: str) -> Iterator[Document]:
    documents = open_documents(data.data_path, data.read_options(usual_split))
    return itertools.islice(documents, data.max_examples)


def _hash(document: Document) -> bytes:
    return article_hash("".join(document.article.casefold().split()).encode(errors="replace"))


def _lowest_hashes(documents: Iterable[Document], name: str) -> list[bytes]:
    hashes = sorted({_hash(d) for d in documents if d.article.strip() and d.summary})
    if len(hashes) < FEWEST_ARTICLES:
        raise UserError(
            f"{name} has {len(hashes)} distinct articles with summaries, and {FEWEST_ARTICLES} is "
            "the fewest that some can be held out of. Add pairs, or give --eval_data_path"
        )
    # A fifth of a small corpus, a tenth of a larger one, and no more than validation reads.
    return hashes[: min(max(min(len(hashes) // 5, 100), len(hashes) // 10), 500)]
