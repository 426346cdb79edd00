"""Summarizes with another tool. It runs in the peers' own environment, and imports nothing of ours.

Arguments: the tool's name, a JSON list of articles, and the JSON file to write.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

Summarize = Callable[[list[str]], list[str]]

_PASSES = 5


def _lexrank(articles: list[str]) -> tuple[Summarize, int]:
    import sumy
    from nltk.tokenize import PunktSentenceTokenizer, wordpunct_tokenize
    from sumy.nlp.stemmers import Stemmer
    from sumy.parsers.plaintext import PlaintextParser
    from sumy.summarizers.lex_rank import LexRankSummarizer
    from sumy.utils import get_stop_words

    class Tokenizer:
        """Sumy's own downloads a trained Punkt model. This one is trained here, untimed."""

        language = "english"
        to_sentences = staticmethod(PunktSentenceTokenizer("\n".join(articles)).tokenize)

        @staticmethod
        def to_words(sentence: str) -> list[str]:
            return [word for word in wordpunct_tokenize(sentence) if word.isalpha()]

    summarizer = LexRankSummarizer(Stemmer("english"))
    summarizer.stop_words = get_stop_words("english")

    def summarize(articles: list[str]) -> list[str]:
        documents = (PlaintextParser.from_string(a, Tokenizer()).document for a in articles)
        return [" ".join(map(str, summarizer(document, 3))) for document in documents]

    return summarize, _size(Path(sumy.__file__).parent)


def _transformer(name: str) -> tuple[Summarize, int]:
    """With the summarization settings that the model was published with."""
    import torch
    from huggingface_hub import hf_hub_download
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, model = (
        AutoTokenizer.from_pretrained(name),
        AutoModelForSeq2SeqLM.from_pretrained(name),
    )
    published = json.loads(Path(hf_hub_download(name, "config.json")).read_text())
    settings = published["task_specific_params"]["summarization"]
    prefix = settings.pop("prefix", "")
    limit = published.get("max_position_embeddings") or published["n_positions"]

    def summarize_one(article: str) -> str:
        """One at a time is no slower on a CPU, where reordering a batch's cache dominates."""
        inputs = tokenizer(prefix + article, max_length=limit, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            return tokenizer.decode(
                model.generate(**inputs, **settings)[0], skip_special_tokens=True
            )

    def summarize(articles: list[str]) -> list[str]:
        return list(map(summarize_one, articles))

    return summarize, Path(hf_hub_download(name, "model.safetensors")).stat().st_size


def _size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def main(name: str, articles_path: str, output: str) -> None:
    articles = json.loads(Path(articles_path).read_text())
    summarize, size = _lexrank(articles) if name == "lexrank" else _transformer(name)
    summarize(articles[:1])
    passes = []
    for _ in range(_PASSES if name == "lexrank" else 1):  # The others take minutes.
        started = time.perf_counter()
        summaries = summarize(articles)
        passes.append(time.perf_counter() - started)
    seconds = statistics.median(passes)
    Path(output).write_text(json.dumps({"summaries": summaries, "seconds": seconds, "bytes": size}))


if __name__ == "__main__":
    main(*sys.argv[1:])
