"""A summary and its article as HTML, with the one's source marked in the other."""

from html import escape

from pgn_keras.decoding.summary import Summary

_MOST_CHARACTERS = 50_000  # Shown of an article, unless the summary draws on later ones.


def summary_html(result: Summary) -> str:
    parts, rest = [], result.summary
    for sentence in result.joined:
        before, _, rest = rest.partition(sentence)
        parts += [escape(before), f'<span class="joined">{escape(sentence)}</span>']
    text = "".join(parts) + escape(rest) or '<em class="note">The summary is empty.</em>'
    cautions = {
        "An underlined sentence joins different sentences of the article. Check it.": result.joined,
        "The length limit cut this summary short.": result.cut_short,
        "The model read only the first part of this article.": result.truncated,
    }
    notes = "".join(f'<p class="caution">{note}</p>' for note, holds in cautions.items() if holds)
    return f'<p class="summary" dir=auto>{text}</p>{notes}'


def article_html(text: str, result: Summary) -> str:
    parts, shown = [], 0
    for start, end in sorted(result.spans):
        if end > shown:  # Stretches can overlap.
            start = max(start, shown)
            parts += [escape(text[shown:start]), f"<mark>{escape(text[start:end])}</mark>"]
            shown = end
    limit = max(shown, _MOST_CHARACTERS)
    parts.append(escape(text[shown:limit]))
    if len(text) > limit:
        parts.append(f'<em class="note"> … ({len(text) - limit:,} more characters)</em>')
    return f'<p class="text" dir=auto>{"".join(parts)}</p>'
