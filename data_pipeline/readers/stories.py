"""An article a file: plain text, and the CNN/Daily Mail `.story` files with their URL lists."""

import hashlib
from pathlib import Path

from data_pipeline.documents import Document
from data_pipeline.errors import UserError
from data_pipeline.readers.options import ReadOptions
from data_pipeline.readers.streams import MAX_RECORD_BYTES, too_large
from data_pipeline.readers.text import ASCII_WHITESPACE, Lines, read_lines

_HIGHLIGHT = "@highlight"
_URL_LISTS = {"train": "all_train.txt", "validation": "all_val.txt", "test": "all_test.txt"}
_URL_LISTS_HOME = "https://github.com/abisee/cnn-dailymail/tree/master/url_lists"


def read_article(lines: Lines, identifier: str, path: str, is_story: bool) -> Document:
    """All the lines as one article. Those after an `@highlight` line are its summary."""
    article: list[str] = []
    highlights: list[str] = []
    part, size = article, 0
    for number, line in lines:
        size += len(line.encode()) + 1
        if size > MAX_RECORD_BYTES + 1:
            raise too_large(f"{path}:{number}")
        if line.strip(ASCII_WHITESPACE) == _HIGHLIGHT:
            part, is_story = highlights, True
        else:
            part.append(line)
    if not is_story:  # Every character stays in its place, since a summary's spans count them.
        return Document(identifier, "\n".join(article).rstrip(ASCII_WHITESPACE), None, f"{path}:1")
    text, summary = (
        "\n".join(filter(None, (line.strip(ASCII_WHITESPACE) for line in part)))
        for part in (article, highlights)
    )
    return Document(identifier, text, summary, f"{path}:1")


def find_url_list(options: ReadOptions) -> Path:
    path = Path(options.url_lists).expanduser()
    if path.is_dir():
        if options.split not in _URL_LISTS:
            raise UserError(f"Choose a list in {path} with --split={'|'.join(_URL_LISTS)}.")
        path /= _URL_LISTS[options.split]
    if not path.is_file():
        raise UserError(f"There is no URL list {path}. Fetch it from {_URL_LISTS_HOME}.")
    return path


def read_url_list(path: Path) -> dict[str, int]:
    """Maps the name of each story, the SHA-1 of its URL, to its place in the list."""
    places: dict[str, int] = {}
    for number, line in read_lines(path):
        if not (url := line.strip()):
            continue
        if not url.startswith(("http://", "https://")):
            raise UserError(
                f"{path}:{number}: this is not a URL. Fetch the raw list by hand from "
                f"{_URL_LISTS_HOME} and save it as {path}."
            )
        places.setdefault(hashlib.sha1(url.encode(), usedforsecurity=False).hexdigest(), number)
    return places
