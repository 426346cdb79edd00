"""The bodies of TensorFlow Serving's predict call, with a style and a length added."""

import base64
import binascii
import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from data_pipeline.errors import UserError
from pgn_keras.decoding.summary import Summary
from pgn_keras.decoding.text_summarizer import MOST_SERVED_TEXTS
from pgn_keras.serving.engine import Order
from pgn_keras.settings.config import STYLES


class TooLargeError(UserError):
    pass


class _Wishes(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    style: Literal["extractive", "abstractive"] | None = None
    sentences: int | None = Field(None, ge=1, le=20_000)
    max_words: int | None = Field(None, ge=1, le=20_000)


class _Instance(_Wishes):
    article: Any


class _Body(_Wishes):
    signature_name: Literal["", "serving_default", "without_xla", "extractive", "abstractive"] = ""
    instances: list[Any] | None = None
    inputs: Any = None


class Prediction(NamedTuple):
    """A request. Serving answers `instances` by rows, and `inputs` by columns."""

    orders: list[Order]
    by_columns: bool

    @classmethod
    def read(cls, content: bytes) -> "Prediction":
        try:
            parsed = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise UserError(f"the body is not JSON: {error}") from error
        body = _checked(_Body, parsed, "the body")
        if (body.instances is None) == (body.inputs is None):
            raise UserError('the body needs one of "instances" and "inputs"')
        rows = body.instances
        if rows is None:
            is_named = isinstance(body.inputs, dict) and body.inputs.keys() == {"article"}
            rows = body.inputs["article"] if is_named else body.inputs
        if not isinstance(rows, list) or not rows:
            raise UserError("the request needs a list of one article or more")
        if len(rows) > MOST_SERVED_TEXTS:
            raise TooLargeError(f"the request is over the limit of {MOST_SERVED_TEXTS:,} articles")
        orders = [_order(row, body, f"instance {index}") for index, row in enumerate(rows)]
        return cls(orders, body.instances is None)

    def answer(self, summaries: Sequence[Summary]) -> dict[str, Any]:
        rows = [{name: value for name, value in vars(s).items() if name != "id"} for s in summaries]
        if self.by_columns:
            return {"outputs": {name: [row[name] for row in rows] for name in rows[0]}}
        return {"predictions": rows}


def _order(row: Any, body: _Body, place: str) -> Order:
    is_object = isinstance(row, dict) and row.keys() != {"b64"}
    own = _checked(_Instance, row if is_object else {"article": row}, place)
    style = (
        own.style or body.style or (body.signature_name if body.signature_name in STYLES else None)
    )
    length = own if own.sentences or own.max_words else body
    return Order(_text(own.article, place), style, length.sentences, length.max_words)


def _text(article: Any, place: str) -> str:
    if isinstance(article, str):
        return article
    if not (isinstance(article, dict) and article.keys() == {"b64"}):
        raise UserError(f"{place}: the article must be a string")
    try:
        return base64.b64decode(article["b64"], validate=True).decode()
    except (binascii.Error, TypeError, ValueError) as error:
        raise UserError(f'{place}: "b64" must be UTF-8 text in Base64') from error


def _checked(kind: Any, value: Any, place: str) -> Any:
    if not isinstance(value, dict):
        raise UserError(f"{place} must be a JSON object")
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))[:40]}: {e['msg']}" for e in error.errors()[:3])
        raise UserError(f"{place}: {'; '.join(faults)}") from error
