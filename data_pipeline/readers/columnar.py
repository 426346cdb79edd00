"""Parquet and Arrow, a few rows at a time. pyarrow is slow to import, and is seldom needed."""

import io
from collections.abc import Iterable, Iterator
from typing import Any

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import Columns, Origin, make_document, require_columns
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.streams import one_line, seekable

_ROWS_AT_ONCE = 32


def read_parquet(
    stream: io.BufferedReader, origin: Origin, options: ReadOptions
) -> Iterator[Document]:
    import pyarrow.parquet

    try:
        # Unbuffered or pre-buffered, Arrow would load a whole row group's columns at once.
        table = pyarrow.parquet.ParquetFile(
            seekable(stream), buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
        )
        columns = require_columns(table.schema_arrow.names, options, origin.path)
        batches = table.iter_batches(_ROWS_AT_ONCE, columns=columns.names, use_threads=False)
        yield from _documents(batches, columns, origin)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UserError(f"{origin.path} is not readable Parquet: {one_line(error)}") from error


def read_arrow(
    stream: io.BufferedReader, origin: Origin, options: ReadOptions
) -> Iterator[Document]:
    """Feather's file layout, or the stream layout of Hugging Face's `save_to_disk`."""
    import pyarrow.ipc

    file = seekable(stream)
    try:
        reader = pyarrow.ipc.open_file(file)
        batches = map(reader.get_batch, range(reader.num_record_batches))
    except pyarrow.ArrowInvalid:  # Both layouts go by the suffix `.arrow`.
        file.seek(0)
        batches = reader = pyarrow.ipc.open_stream(file)
    columns = require_columns(reader.schema.names, options, origin.path)

    def slices() -> Iterator[Any]:
        for batch in batches:
            batch = batch.select(columns.names)
            batch.validate(full=True)  # Arrow trusts a file's offsets unless asked to check them.
            yield from (batch.slice(n, _ROWS_AT_ONCE) for n in range(0, len(batch), _ROWS_AT_ONCE))

    yield from _documents(slices(), columns, origin)


def _documents(batches: Iterable[Any], columns: Columns, origin: Origin) -> Iterator[Document]:
    records = (record for batch in batches for record in batch.to_pylist())
    for number, record in enumerate(records, 1):
        yield make_document(record, columns, origin, number)
