"""What a user, and the command at work, can tell the readers about the data."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """An empty value leaves the choice to the reader.

    Attributes:
        article_column: The column or key of the article, where it has no usual name.
        summary_column: Likewise for the reference summary. Scoring takes several, between commas.
        id_column: Likewise for the identifier.
        summary_path: The file or folder of the summaries, where they are apart from the articles.
        format: The name of a `Format`, in place of the one that the suffix gives.
        encoding: The name of a Python codec.
        delimiter: The character between the cells of a table, or `tab`.
        split: `train`, `validation` or `test`: the part to read of data that holds several.
        url_lists: A folder with See's `all_train.txt`, `all_val.txt` and `all_test.txt`, or one
            such list. Only the stories that it names are read.
        tokenized: The texts are already tokens between ASCII whitespace.
        needs: Which of `article` and `summary` the data must have.
        insists_on_split: A folder that holds only another split is refused.
        likely_columns: Pairs of a role and a column that is taken for it, if it is there.
    """

    article_column: str = ""
    summary_column: str = ""
    id_column: str = ""
    summary_path: str = ""
    format: str = ""
    encoding: str = ""
    delimiter: str = ""
    split: str = ""
    url_lists: str = ""
    tokenized: bool = False
    needs: tuple[str, ...] = ("article",)
    insists_on_split: bool = False
    likely_columns: tuple[tuple[str, str], ...] = ()

    @property
    def is_for_scoring(self) -> bool:
        return "article" not in self.needs
