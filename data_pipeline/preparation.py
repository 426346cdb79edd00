"""Documents to a prepared corpus, in streaming passes: records, word counts, IDF."""

import contextlib
import dataclasses
import hashlib
import itertools
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path

import tensorflow as tf
from tqdm import tqdm

from data_pipeline import corpus
from data_pipeline.arrays import write_arrays
from data_pipeline.corpus import SHARD_EXAMPLES, Corpus
from data_pipeline.counting import count_words
from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.examples import Example, Tally, tokenize_documents
from data_pipeline.files import write_record
from data_pipeline.tensorflow_files import as_os_errors
from data_pipeline.vocabulary import Vocabulary, write_counts

# Raise this when the same text comes to be tokenized differently, so that cached corpora lapse.
TOKENIZER_VERSION = 2

_log = logging.getLogger(__name__)


def prepare(
    documents: Iterable[Document],
    folder: Path,
    name: str,
    vocab_size: int,
    vocabulary: Vocabulary | None = None,
) -> Corpus:
    """Fills the empty `folder`. Its vocabulary is counted unless one is given."""
    digest = hashlib.sha256()
    shard_bytes: list[int] = []
    examples = 0
    usable = tqdm(
        _usable(documents, name), "Preparing", unit=" articles", leave=False, disable=None
    )
    with (folder / corpus.HASHES).open("wb") as hashes, contextlib.closing(usable):
        for index, shard in itertools.groupby(enumerate(usable), lambda e: e[0] // SHARD_EXAMPLES):
            path = folder / corpus.shard_name(index)
            with as_os_errors(), tf.io.TFRecordWriter(str(path)) as writer:
                for _, example in shard:
                    writer.write(_serialize(example))
                    hashes.write(corpus.article_hash(example.article))
                    digest.update(b"%b\t%b\t" % (example.article, example.summary))
                    examples += 1
            shard_bytes.append(path.stat().st_size)

    prepared = Corpus(folder, examples, shard_bytes, vocab_size, "", digest.hexdigest())
    if vocabulary is None:
        counts = count_words(prepared.batches("article", "summary"))
        write_counts(folder / corpus.VOCAB, ((w.decode(), n) for w, n in counts.most_common()))
    else:
        vocabulary.write(folder / corpus.VOCAB)
    vocabulary = prepared.vocabulary(vocab_size)
    write_arrays(folder / corpus.IDF, prepared.idf(vocabulary).to_arrays().items())
    prepared = dataclasses.replace(prepared, vocab_digest=vocabulary.digest)
    manifest = {key: value for key, value in vars(prepared).items() if key != "folder"}
    write_record(folder / corpus.MANIFEST, corpus.FORMAT_VERSION, manifest)
    _log.info("Prepared %s: %d examples.", name, examples)
    return prepared


def report_unknown_rate(rate: float) -> None:
    if rate > 0.2:
        _log.warning(
            "%.1f%% of the articles' tokens are outside the vocabulary. Does it fit this corpus?",
            100 * rate,
        )
    else:
        _log.info("%.1f%% of the articles' tokens are outside the vocabulary.", 100 * rate)


def _usable(documents: Iterable[Document], name: str) -> Iterator[Example]:
    skipped, found = Tally(), False
    for example in tokenize_documents(documents):
        if example.usable:
            found = True
            yield example
        else:
            skipped.add(example.document)
    if not found:
        raise UserError(
            f"{name} has no record with both an article and a summary ({skipped.count} read)"
        )
    skipped.report("Records skipped for an empty article or summary")


def _serialize(example: Example) -> bytes:
    document = example.document
    raw_article = b"" if document.tokenized else document.article.encode(errors="replace")
    features = {
        "id": document.id.encode(errors="replace"),
        "article": example.article,
        "summary": example.summary,
        "raw_article": b"" if raw_article == example.article else raw_article,
    }
    record = tf.train.Example()
    for name, value in features.items():
        record.features.feature[name].bytes_list.value.append(value)
    return record.SerializeToString(deterministic=True)
