"""The routes, and the status that each fault gets."""

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator, Sequence
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response

from data_pipeline.errors import UserError
from data_pipeline.readers.streams import MAX_RECORD_BYTES
from pgn_keras.decoding.summary import Summary
from pgn_keras.serving.engine import Engine, Order, OverloadedError
from pgn_keras.serving.page import POLICY, Form, render_page
from pgn_keras.serving.protocol import Prediction, TooLargeError

_MOST_BYTES_HELD = 10 * MAX_RECORD_BYTES  # By all the requests under way.
_SECONDS_FOR_A_BODY = 30
_STATUS = {
    "version": "1",
    "state": "AVAILABLE",
    "status": {"error_code": "OK", "error_message": ""},
}

_log = logging.getLogger(__name__)


def make_app(engine: Engine, name: str) -> Starlette:
    app, bodies = Starlette(), _Bodies()

    def check_name(request: Request) -> None:
        asked = request.path_params
        if asked["name"] != name or asked.get("version", "1") != "1":
            raise HTTPException(404, f"this server has only version 1 of the model {name}")

    async def status(request: Request) -> Response:
        check_name(request)
        return _json({"model_version_status": [_STATUS]})

    async def predict(request: Request) -> Response:
        check_name(request)
        try:
            async with bodies.reading(request) as content:
                prediction = Prediction.read(content)
                return _json(prediction.answer(await _summaries(engine, prediction.orders)))
        except Exception as error:
            raise _as_http(error) from None

    async def page(request: Request) -> Response:
        form, code = Form(style=engine.config.summary_style), 200
        outcome: Summary | str = ""
        try:
            if request.method == "POST":
                async with bodies.reading(request) as content:
                    form = Form.read(content)
                    (outcome,) = await _summaries(engine, [form.order()])
        except Exception as error:
            fault = _as_http(error)
            code, outcome = fault.status_code, fault.detail
        text = render_page(name, engine.config.styles, form, outcome)
        return HTMLResponse(text, code, {"Content-Security-Policy": POLICY})

    async def refuse(_: Request, error: Any) -> Response:
        return _json({"error": error.detail}, error.status_code, error.headers)

    for model in ("/v1/models/{name}", "/v1/models/{name}/versions/{version}"):
        app.add_route(f"{model}:predict", predict, ["POST"])
        app.add_route(model, status, ["GET"])
    app.add_route("/", page, ["GET", "POST"])
    app.add_exception_handler(HTTPException, refuse)
    return app


class _Bodies:
    """Reads requests' bodies within the limits. Only the event loop's thread uses it."""

    def __init__(self) -> None:
        self._held = 0

    @contextlib.asynccontextmanager
    async def reading(self, request: Request) -> AsyncIterator[bytes]:
        declared, size, chunks = int(request.headers.get("content-length", 0)), 0, []
        try:
            self._check(declared)
            async with asyncio.timeout(_SECONDS_FOR_A_BODY):
                async for chunk in request.stream():
                    size, self._held = size + len(chunk), self._held + len(chunk)
                    self._check(size)
                    chunks.append(chunk)
            yield b"".join(chunks)
        finally:
            self._held -= size

    def _check(self, size: int) -> None:
        if size > MAX_RECORD_BYTES:
            raise TooLargeError(f"the request is over the limit of {MAX_RECORD_BYTES / 1e6:g} MB")
        if self._held > _MOST_BYTES_HELD:
            raise OverloadedError("the queue is full of large requests; try again later")


async def _summaries(engine: Engine, orders: Sequence[Order]) -> list[Summary]:
    return await asyncio.gather(*map(asyncio.wrap_future, engine.submit(orders)))


def _as_http(error: Exception) -> HTTPException:
    if isinstance(error, OverloadedError):
        return HTTPException(503, str(error), {"Retry-After": "1"})
    if isinstance(error, UserError):
        return HTTPException(413 if isinstance(error, TooLargeError) else 400, str(error))
    if isinstance(error, TimeoutError | ClientDisconnect):
        return HTTPException(408, f"the body did not arrive within {_SECONDS_FOR_A_BODY} seconds")
    # Its message could quote an article.
    _log.error("A request failed with %s.", type(error).__name__)
    return HTTPException(500, f"summarizing failed with {type(error).__name__}")


def _json(content: object, code: int = 200, headers: Any = None) -> Response:
    return Response(json.dumps(content), code, headers, "application/json")
