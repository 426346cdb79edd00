"""A text a line, with the summaries on the same lines of another file."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.columns import Columns, Origin, make_document
from data_pipeline.readers.text import Lines


def read_line_file(lines: Lines, origin: Origin, role: str) -> Iterator[Document]:
    """Each line is the article or the summary of one record. A blank line is an empty text."""
    columns = Columns(article=role) if role == "article" else Columns(summary=role)
    for number, line in _records(lines):
        yield make_document({role: line}, columns, origin, number)


def read_aligned(
    articles: Lines, summaries: Lines, origin: Origin, twin: str
) -> Iterator[Document]:
    """Blank lines at the end of one file need no partners."""
    columns = Columns("article", "summary")
    for article, summary in zip_longest(_records(articles), _records(summaries)):
        if article and summary:
            record = {"article": article[1], "summary": summary[1]}
            yield make_document(record, columns, origin, article[0])
        elif (article or summary)[1].strip():
            longer, shorter = (origin.path, twin) if article else (twin, origin.path)
            raise UserError(
                f"{longer} has more lines than {shorter}, from line {(article or summary)[0]}, so "
                "they cannot be paired. If they are one article and its summary, add --format=text."
            )


def _records(lines: Lines) -> Lines:
    """News articles hold stray CRs, so a CR ends a record only in a file with no other ending."""
    head = list(islice(lines, 2))
    return enumerate(head[0][1].split("\r"), 1) if len(head) == 1 else chain(head, lines)
