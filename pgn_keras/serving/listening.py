"""The server's socket, and its start and end."""

import logging
import signal
import socket
from urllib.parse import quote

import uvicorn
from starlette.applications import Starlette

from data_pipeline.errors import UserError
from pgn_keras.process.exits import ending_signals

_log = logging.getLogger(__name__)


def bound_socket(host: str, port: int) -> socket.socket:
    """Takes the address at once, so that a wrong one fails early. It does not listen yet."""
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM
        )[0]
        bound = socket.socket(family, kind, protocol)
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind(address)
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise UserError(f"cannot listen on --host={host} --port={port}: {cause}") from error
    return bound


def serve(app: Starlette, bound: socket.socket, name: str) -> None:
    """Returns after a signal to end, once every accepted request has been answered."""
    config = uvicorn.Config(app, log_config=None, log_level="error", access_log=False, ws="none")
    server = uvicorn.Server(config)
    for number in ending_signals():  # uvicorn raises its signal again when it is done.
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    bound.listen(config.backlog)
    host, port = bound.getsockname()[:2]
    address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    _log.info(
        "Serving the page at %s/ and the model at %s",
        address,
        f"{address}/v1/models/{quote(name)}:predict",
    )
    server.run([bound])
