"""Parquet, a few rows at a time."""

from collections.abc import Iterator
from pathlib import Path

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import Origin, make_document, require_columns
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.streams import one_line, open_raw, refuse_web_page


def read_parquet(path: Path, origin: Origin, options: ReadOptions) -> Iterator[Document]:
    import pyarrow.parquet  # Slow to import, and most runs never need it.

    with open_raw(path) as file:
        refuse_web_page(file, path)
        try:
            # Unbuffered or pre-buffered, Arrow would load a whole row group's columns at once.
            table = pyarrow.parquet.ParquetFile(
                file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
            columns = require_columns(table.schema_arrow.names, options, origin.path)
            batches = table.iter_batches(32, columns=list({*columns.values()}), use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            for number, record in enumerate(records, 1):
                yield make_document(record, columns, origin, number)
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            raise UserError(f"{origin.path} is not readable Parquet: {one_line(error)}") from error
