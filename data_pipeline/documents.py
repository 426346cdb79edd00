"""The record that every reader yields."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Document:
    """An article and, where the input has one, its reference summary.

    Attributes:
        id: The input's own identifier, or else one made from the record's position.
        article: Empty where the record has no text.
        summary: A sentence a line where the input marks sentences. None where the input carries
            no references, and empty where this record's is blank or null.
        location: Where to find the record, such as `train.jsonl:12`.
        tokenized: The format guarantees that both texts are tokens between ASCII whitespace.
        other_summaries: Further references, where they were read for scoring.
        summary_tokens: Likewise, `summary` as a model's tokens.
    """

    id: str
    article: str
    summary: str | None
    location: str
    tokenized: bool = False
    other_summaries: tuple[str, ...] = ()
    summary_tokens: str | None = None
