"""The tokenized corpora of two earlier summarizers: See's `.bin` files and LeafNATS's lines."""

import io
from collections.abc import Iterator
from itertools import count

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.cells import without_sentence_marks
from data_pipeline.readers.columns import Origin
from data_pipeline.readers.streams import MAX_RECORD_BYTES
from data_pipeline.readers.text import ASCII_WHITESPACE, Lines

LEAFNATS_SEPARATOR = "<sec>"

_LENGTH_BYTES = 8


def read_bin(stream: io.BufferedReader, origin: Origin) -> Iterator[Document]:
    """Each record is a little-endian length and that many bytes of `tf.train.Example`."""
    from google.protobuf.message import DecodeError
    from tensorflow.core.example.example_pb2 import Example

    for number in count(1):
        if not (header := stream.read(_LENGTH_BYTES)):
            return
        location = f"{origin.path}:{number}"
        length = int.from_bytes(header, "little")
        if length > MAX_RECORD_BYTES:
            raise UserError(
                f"{location}: the record claims {length:,} bytes, over the limit of "
                f"{MAX_RECORD_BYTES / 1e6:g} MB. The file is damaged or not in See's .bin format."
            )
        payload = stream.read(length)
        if len(header) < _LENGTH_BYTES or len(payload) < length:
            raise UserError(f"{location}: the record is truncated. Copy or fetch the file again.")
        try:
            features = Example.FromString(payload).features.feature
            texts = {
                name: b" ".join(features[name].bytes_list.value).decode()
                for name in ("article", "abstract")
                if name in features
            }
        except (DecodeError, UnicodeDecodeError) as error:
            raise UserError(f"{location}: the record is not a tf.train.Example of text.") from error
        if "article" not in texts:
            raise UserError(f"{location}: the record has no `article` feature.")
        summary = without_sentence_marks(texts["abstract"]) if "abstract" in texts else None
        yield Document(f"{origin.name}:{number}", texts["article"], summary, location, True)


def read_leafnats(lines: Lines, origin: Origin) -> Iterator[Document]:
    """Each line is `summary<sec>article`, or `title<sec>summary<sec>article`."""
    field_count = 0
    for number, line in lines:
        if not line.strip():
            continue
        location = f"{origin.path}:{number}"
        # The first line sets the layout, so a later article may hold the separator as text.
        field_count = field_count or min(line.count(LEAFNATS_SEPARATOR) + 1, 3)
        fields = line.split(LEAFNATS_SEPARATOR, field_count - 1)
        if len(fields) < max(field_count, 2):
            raise UserError(f"{location}: the line lacks a {LEAFNATS_SEPARATOR} between fields.")
        article, summary = fields[-1].strip(ASCII_WHITESPACE), without_sentence_marks(fields[-2])
        yield Document(f"{origin.name}:{number}", article, summary, location, True)
