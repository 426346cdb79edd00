"""What a user can tell the readers about their data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """An empty value leaves the choice to the reader.

    Attributes:
        article_column: The column or key of the article, where it has no usual name.
        summary_column: Likewise for the reference summary.
        id_column: Likewise for the identifier.
        split: `train`, `validation` or `test`: the part to read of data that holds several.
        url_lists: A folder with See's `all_train.txt`, `all_val.txt` and `all_test.txt`, or one
            such list. Only the stories that it names are read.
        tokenized: The texts are already tokens between ASCII whitespace.
    """

    article_column: str = ""
    summary_column: str = ""
    id_column: str = ""
    split: str = ""
    url_lists: str = ""
    tokenized: bool = False
