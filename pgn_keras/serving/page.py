"""The page at /: a plain form, answered with the report's own rendering. It has no script."""

from html import escape
from importlib import resources
from string import Template
from typing import NamedTuple, Self
from urllib.parse import parse_qsl

from data_pipeline.errors import UserError
from pgn_keras.decoding.summary import Summary
from pgn_keras.evaluation.report import asset, columns_html
from pgn_keras.serving.engine import Order

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; form-action 'self'"

_UNITS = {"sentences": "sentences", "max_words": "words at most"}


class Form(NamedTuple):
    """What a person entered, as text."""

    article: str = ""
    style: str = ""
    length: str = ""
    unit: str = "sentences"

    @classmethod
    def read(cls, content: bytes) -> Self:
        try:
            fields = dict(
                parse_qsl(content.decode(errors="replace"), max_num_fields=len(cls._fields))
            )
        except ValueError as error:
            raise UserError("the form has too many fields") from error
        # Browsers send each line break of a text area as two characters.
        return cls(**{n: fields[n].replace("\r\n", "\n") for n in cls._fields if n in fields})

    def order(self) -> Order:
        if not self.article.strip():
            raise UserError("paste an article first")
        if not self.length:
            return Order(self.article, self.style or None)
        if self.unit not in _UNITS or not (
            self.length.isdecimal() and len(self.length) < 6 and int(self.length)
        ):
            raise UserError("the length must be a whole number of sentences or words, from 1")
        return Order(self.article, self.style or None, **{self.unit: int(self.length)})


def render_page(name: str, styles: tuple[str, ...], form: Form, outcome: Summary | str = "") -> str:
    """`outcome` is a summary of the form's article, or what went wrong."""
    if isinstance(outcome, Summary):
        shown = f"<article>{columns_html(form.article, outcome)}</article>"
    else:
        shown = (
            outcome and f'<p class="problem" role="alert">Not summarized: {escape(outcome)}.</p>'
        )
    own = resources.files(__package__) / "assets"
    return Template((own / "page.html").read_text("utf-8")).substitute(
        style=asset("report.css") + (own / "page.css").read_text("utf-8"),
        name=escape(name),
        article=escape(form.article),
        styles=_options({style: style for style in styles}, form.style),
        length=escape(form.length),
        units=_options(_UNITS, form.unit),
        outcome=shown,
    )


def _options(labels: dict[str, str], chosen: str) -> str:
    return "".join(
        f'<option value="{value}"{" selected" * (value == chosen)}>{label}</option>'
        for value, label in labels.items()
    )
