"""The report: one HTML page that needs no other file and makes no request."""

import base64
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from importlib import resources
from string import Template
from typing import Any

import numpy as np

from pgn_keras.decoding.summary import Summary
from pgn_keras.evaluation.highlighting import article_html, summary_html
from pgn_keras.evaluation.rouge import Rouge
from pgn_keras.evaluation.table import MEASURES

# All T x I weights of 50 articles would take ten megabytes, nearly all too faint to see.
_MOST_LINKS = 12
_FAINTEST_LINK = 0.001
_MOST_UNREAD_WORDS = 2000


@dataclass(frozen=True)
class ReportEntry:
    """One article, its summary, and what the model did at each of the summary's T steps.

    Attributes:
        text: The article as it was given.
        result: Its summary.
        article_words: The I units that the model read, spelled as in the article.
        unread_words: The rest of the article, cut off by truncation.
        summary_words: The T units that the model wrote. But for case, a copied one is spelled as
            in `article_words`.
        other_summary: Those as text, where they are not `result` because that is extractive.
        attention: [T, I].
        copy_attention: [T, I]. Differs from `attention` under multi-hop copying. None for a model
            that cannot copy.
        p_gen: [T], the probability of generating rather than copying.
        source_idf: [I].
        reference: The reference summary, a sentence a line.
        rouge: The summary's score against the reference.
    """

    text: str
    result: Summary
    article_words: list[str]
    unread_words: list[str]
    summary_words: list[str]
    other_summary: str | None
    attention: np.ndarray
    copy_attention: np.ndarray | None
    p_gen: np.ndarray | None
    source_idf: np.ndarray | None
    reference: str | None
    rouge: Rouge | None


def render_report(entries: Sequence[ReportEntry]) -> str:
    """The whole page, to be saved as UTF-8. All text is escaped here; the script adds no markup."""
    script = asset("report.js")
    return Template(asset("report.html")).substitute(
        style=asset("report.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        idf_disabled="" if any(entry.source_idf is not None for entry in entries) else "disabled",
        entries="\n".join(map(_entry, entries)) or '<p class="note">There are no articles.</p>',
    )


def attention_visualizer_data(entry: ReportEntry) -> dict[str, Any]:
    """The original's `attn_vis_data.json`. Escaped, because its viewer treats text as HTML."""
    data: dict[str, Any] = {
        "article_lst": [escape(w, quote=False) for w in entry.article_words + entry.unread_words],
        "decoded_lst": [escape(word, quote=False) for word in entry.summary_words],
        "abstract_str": escape(" ".join((entry.reference or "").splitlines()), quote=False),
        "attn_dists": entry.attention.tolist(),
    }
    if entry.p_gen is not None:
        data["p_gens"] = entry.p_gen.tolist()
    return data


def asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")


def columns_html(text: str, result: Summary, below_summary: str = "") -> str:
    return f"""<div class="columns">
<section class="output"><h3>Summary</h3>{summary_html(result)}{below_summary}</section>
<section><h3>Article</h3>{article_html(text, result)}</section>
</div>"""


def _entry(entry: ReportEntry) -> str:
    steps = " ".join(_summary_word(entry, step) for step in range(len(entry.summary_words)))
    reference = other = ""
    if entry.other_summary is not None:
        other = (
            '<h3>The abstractive summary</h3><p class="note">An extractive summary uses no '
            "attention. This is the other style's.</p>"
            f"<p dir=auto>{escape(entry.other_summary)}</p>"
        )
    if entry.reference:
        reference = f'<h3>Reference</h3><p class="reference" dir=auto>{escape(entry.reference)}</p>'
    return f"""<article>
<header><h2>{escape(entry.result.id)}</h2>{_scores(entry.rouge)}</header>
{columns_html(entry.text, entry.result, reference)}
<details class="inner"><summary>Attention, p_gen and coverage</summary>
<div class="columns">
<section class="output">
{other}
<h3>Word by word</h3>
<p class="steps" dir=auto>{steps or '<em class="note">The search wrote nothing.</em>'}</p>
<p class="readout" aria-live="polite"></p>
</section>
<section>
<h3>The article's tokens</h3>
<p class="source" dir=auto>{_source(entry) or '<em class="note">The article is empty.</em>'}</p>
{_unread(entry)}
</section>
</div>
</details>
</article>"""


def _scores(rouge: Rouge | None) -> str:
    if rouge is None:
        return ""
    pairs = zip(MEASURES, rouge, strict=True)
    items = "".join(f"<div><dt>{name}</dt><dd>{score:.2f}</dd></div>" for name, score in pairs)
    return f'<dl class="rouge">{items}</dl>'


def _summary_word(entry: ReportEntry, step: int) -> str:
    word = entry.summary_words[step]
    attributes = f'data-attended="{_links(entry.attention[step])}"'
    if entry.p_gen is not None:
        attributes += f' style="--p-gen:{entry.p_gen[step]:.2f}"'
    if entry.copy_attention is not None:
        # Each position's share of the word's probability: See et al., Eq. 9.
        gate = 1.0 if entry.p_gen is None else 1.0 - entry.p_gen[step]
        same_word = np.array([other.lower() == word.lower() for other in entry.article_words])
        attributes += f' data-copied="{_links(gate * entry.copy_attention[step] * same_word)}"'
    return f"<button {attributes}>{escape(word)}</button>"


def _links(weights: np.ndarray) -> str:
    """[I] -> JSON pairs of position and weight, for the heaviest few, heaviest first."""
    heaviest = np.argsort(-weights, kind="stable")[:_MOST_LINKS]
    links = [(int(i), round(float(weights[i]), 3)) for i in heaviest]
    return json.dumps([link for link in links if link[1] >= _FAINTEST_LINK], separators=(",", ":"))


def _source(entry: ReportEntry) -> str:
    styles = [f"--coverage:{coverage:.2f}" for coverage in entry.attention.sum(axis=0)]
    if entry.source_idf is not None:
        pairs = zip(styles, entry.source_idf, strict=True)
        styles = [f"{style};--idf:{idf:.2f}" for style, idf in pairs]
    return " ".join(
        f'<span style="{style}">{escape(word)}</span>'
        for word, style in zip(entry.article_words, styles, strict=True)
    )


def _unread(entry: ReportEntry) -> str:
    if not entry.unread_words:
        return ""
    read = len(entry.article_words)
    total = read + len(entry.unread_words)
    text = " ".join(entry.unread_words[:_MOST_UNREAD_WORDS])
    if (left_out := len(entry.unread_words) - _MOST_UNREAD_WORDS) > 0:
        text += f" … ({left_out:,} more)"
    return (
        f'<details class="unread"><summary>Truncated here: the model read {read:,} of '
        f"{total:,} tokens</summary><p dir=auto>{escape(text)}</p></details>"
    )
