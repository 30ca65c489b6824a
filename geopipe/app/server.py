"""`geopipe app`."""

import socket
import warnings
import webbrowser
from collections.abc import Callable
from contextlib import closing, suppress

import rasterio
import uvicorn
from fastapi import FastAPI
from nicegui import app, ui

from geopipe.app.desk import Desk
from geopipe.app.guard import LOOPBACK, Guard
from geopipe.app.page import show_page
from geopipe.app.routes import add_routes
from geopipe.app.worker import Worker
from geopipe.core.errors import GeopipeError
from geopipe.options.shared import AppOptions


def serve(options: AppOptions, announce: Callable[[str], None]) -> None:
    """Until it is stopped. `announce` is given the address, which holds the token."""
    for module in ("rio_tiler", "morecantile"):  # of zooms beyond their usual ones
        warnings.filterwarnings("ignore", module=module)
    try:
        listener = socket.create_server((LOOPBACK, options.port))
    except OSError as error:
        raise GeopipeError(
            f"`port` {options.port} cannot be used: {error.strerror}. Choose another."
        ) from error
    with listener, closing(Worker()) as worker, rasterio.Env(GDAL_CACHEMAX=128 * 2**20):
        desk, routes = Desk(worker), FastAPI(openapi_url=None)
        if options.folder:
            desk.open(options.folder)
        add_routes(routes, desk)
        ui.page("/", response_timeout=30)(lambda: show_page(desk))
        ui.run_with(
            routes,
            title="geopipe",
            favicon="🍀",
            language="en-GB",
            reconnect_timeout=30,
            gzip_middleware_factory=None,
        )
        guard = Guard(routes, listener.getsockname()[1])
        app.on_startup(lambda: announce(guard.address))
        if not options.no_browser:
            app.on_startup(lambda: webbrowser.open(guard.address))
        config = uvicorn.Config(
            guard, log_level="warning", proxy_headers=False, timeout_graceful_shutdown=1
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
