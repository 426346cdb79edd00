"""Articles that make a summarizer compile each shape that it can meet."""

from data_pipeline.batching import source_widths
from pgn_keras.decoding.fixed_shapes import batch_sizes
from pgn_keras.settings.config import Config

_SENTENCE = "It is on the way."  # Six tokens, and as many word pieces.


def warm_up_batches(config: Config) -> list[list[str]]:
    widths = source_widths(config.search_source_limit)
    # Each fills two thirds of its width, and so is too long for the next.
    articles = [" ".join([_SENTENCE] * max(width // 9, 1)) for width in widths]
    sizes = batch_sizes(config.decode_batch_size)
    return [[text] * size for text in articles[: 1 if config.salience else None] for size in sizes]
