"""Serves the built site and drives it in headless Chromium, for the browser tests and the browser benchmark."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page, Playwright

# The site has to work under any path.
PREFIX = "/tools/gantry/"


@contextmanager
def serve(site: Path) -> Iterator[str]:
    """Yields the page's address."""
    if not (site / "index.html").is_file():
        raise SystemExit(f"{site} is not the built site; build it with `cargo run -p gantry-site -- {site}`")

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path: str) -> str:
            self.directory = str(site)
            return super().translate_path(path.removeprefix(PREFIX)) if path.startswith(PREFIX) else ""

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}{PREFIX}"
        finally:
            server.shutdown()


def launch(playwright: Playwright) -> Browser:
    """Without a GPU, Chromium's WebGPU adapter is SwiftShader."""
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if program is None:
        raise SystemExit("Chromium was not found: put it on the PATH, or name it in CHROMIUM")
    return playwright.chromium.launch(executable_path=program, args=["--enable-unsafe-webgpu"])


def drop(page: Page, *paths: Path) -> None:
    """Drops files or folders on the page, as the system's file manager would."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path.resolve()) for path in paths], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": kind, "x": 400, "y": 300, "data": data})
    session.detach()
