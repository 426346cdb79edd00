"""The result for one text, as Python and the JSON Lines output give it. No TensorFlow."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Summary:
    """The result for one text.

    Attributes:
        id: The record's identifier or, from Python, the text's position in the input, from "0".
        summary: Text for people. Empty if the input is.
        tokens: The model's tokens, joined by spaces.
        mean_log_prob: The search's score: the log-probability per token. 0 where none was made.
        truncated: Whether the text was longer than the model reads.
        spans: Where the summary comes from, in its order: `text[start:end]` for each
            `[start, end]`.
        joined: The summary's sentences that draw on more than one of the text's. These are the
            likeliest to be false.
        cut_short: Whether a length limit ended the summary before it was done.
        alternatives: With `n_best=N`, up to N - 1 other summaries, best first.
    """

    id: str
    summary: str
    tokens: str
    mean_log_prob: float
    truncated: bool
    spans: list[list[int]] = field(default_factory=list, hash=False)
    joined: list[str] = field(default_factory=list, hash=False)
    cut_short: bool = False
    alternatives: list[str] = field(default_factory=list, hash=False)
