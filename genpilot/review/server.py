"""Serve a review on loopback."""

import logging
import secrets
import socket
from collections.abc import Callable

from waitress import create_server

from genpilot.io.manifest import read_manifest
from genpilot.io.snapshot import open_snapshot
from genpilot.io.storage import Folder
from genpilot.ports import UsageError

HOST = "127.0.0.1"


def serve(folder: Folder, port: int, on_address: Callable[[str], None]) -> None:
    """Until `KeyboardInterrupt`. A request that comes while the folder is being read waits."""
    read_manifest(folder)
    open_snapshot(folder).close()
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise UsageError(
            f"Port {port} cannot be used: {error.strerror}. Leave --port out."
        ) from None
    with listener:
        root = f"/{secrets.token_urlsafe(24)}/"
        on_address(f"http://{HOST}:{listener.getsockname()[1]}{root}")
        from genpilot.review.app import create_app  # Only once the address is out.
        from genpilot.review.desk import Desk

        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        desk = Desk(folder, root)
        with desk.kept_up():
            create_server(create_app(desk), sockets=[listener], threads=8).run()
