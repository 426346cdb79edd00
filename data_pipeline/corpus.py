"""A prepared corpus: tokenized pairs in TFRecord shards, with its word counts and IDF tables.

Records hold text rather than ids, so one preparation serves any vocabulary, length and model.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import tensorflow as tf

from data_pipeline.arrays import ArrayFile
from data_pipeline.counting import count_idf
from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.files import read_record
from data_pipeline.idf import IdfTables
from data_pipeline.vocabulary import Vocabulary

FORMAT_VERSION = 1
SHARD_EXAMPLES = 500
MANIFEST, VOCAB, IDF, HASHES = "corpus.json", "vocab", "idf.npz", "article_hashes"

_MANIFEST_FIELDS = {
    "examples": int,
    "shard_bytes": list,
    "vocab_size": int,
    "vocab_digest": str,
    "digest": str,
}


def shard_name(index: int) -> str:
    return f"shard-{index:05d}.tfrecord"


def article_hash(tokens: bytes) -> bytes:
    """Eight bytes that tell whether two corpora share a tokenized article."""
    return hashlib.blake2b(tokens, digest_size=8).digest()


def parse_records(records: tf.Tensor, *names: str) -> tuple[tf.Tensor, ...]:
    """[B] serialized records -> a [B] string tensor for each feature in `names`."""
    parsed = tf.io.parse_example(
        records, dict.fromkeys(names, tf.io.FixedLenFeature([], tf.string))
    )
    return tuple(parsed[name] for name in names)


def is_prepared(data_path: str) -> bool:
    # A long glob or an option such as `tfds:...` is not a usable path at all.
    with contextlib.suppress(OSError):
        return (Path(data_path) / MANIFEST).is_file()
    return False


@dataclass(frozen=True)
class Corpus:
    """`vocab_size` and `vocab_digest` identify the vocabulary behind the stored IDF tables."""

    folder: Path
    examples: int
    shard_bytes: list[int]
    vocab_size: int
    vocab_digest: str
    digest: str  # Of the tokenized pairs.

    @classmethod
    def open(cls, folder: Path) -> Self:
        corpus = cls(folder, **read_record(folder / MANIFEST, FORMAT_VERSION, _MANIFEST_FIELDS))
        for shard, size in zip(corpus.shards, corpus.shard_bytes, strict=True):
            if Path(shard).stat().st_size != size:
                raise UserError(f"{shard} is damaged: its size changed; prepare the data again")
        return corpus

    @staticmethod
    def owns_everything_in(folder: Path) -> bool:
        own = (MANIFEST, VOCAB, IDF, HASHES)
        return all(path.name in own or path.match("shard-*.tfrecord") for path in folder.iterdir())

    @property
    def shards(self) -> list[str]:
        return [str(self.folder / shard_name(index)) for index in range(len(self.shard_bytes))]

    def batches(self, *names: str) -> tf.data.Dataset:
        """A [B] string tensor for each feature in `names`, in the order of the input."""
        records = tf.data.TFRecordDataset(self.shards)
        return records.batch(256).map(lambda batch: parse_records(batch, *names))

    def features(self, *names: str) -> Iterator[tuple[bytes, ...]]:
        with self.reporting_damage():
            for columns in self.batches(*names).as_numpy_iterator():
                yield from zip(*columns, strict=True)

    def documents(self) -> Iterator[Document]:
        """The records as they were read, so that summaries keep the spelling of raw articles."""
        names = ("id", "article", "summary", "raw_article")
        for number, (key, article, summary, raw) in enumerate(self.features(*names), 1):
            text, location = (raw or article).decode(), f"{self.folder}:{number}"
            yield Document(key.decode(), text, summary.decode(), location, tokenized=not raw)

    def vocabulary(self, size: int) -> Vocabulary:
        return Vocabulary.read(self.folder / VOCAB, size)

    def idf(self, vocabulary: Vocabulary) -> IdfTables:
        if vocabulary.digest == self.vocab_digest:
            with ArrayFile(self.folder / IDF) as arrays:
                return IdfTables.from_arrays(arrays)
        with self.reporting_damage():
            return count_idf(self.batches("article", "summary"), vocabulary)

    def article_hashes(self) -> np.ndarray:
        return np.fromfile(self.folder / HASHES, "<u8")

    @contextlib.contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except tf.errors.DataLossError as error:
            raise UserError(
                f"a shard in {self.folder} is damaged; prepare the data again"
            ) from error
