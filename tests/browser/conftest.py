import os
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from app import App
from chromium import launch, serve

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


def setting(name):
    return os.environ.get(name) or pytest.exit(f"{name} is not set; `tests/run browser` sets it", 1)


@pytest.fixture(scope="session")
def url():
    with serve(Path(setting("GANTRY_SITE"))) as url:
        yield url


@pytest.fixture(scope="session")
def context():
    with sync_playwright() as playwright:
        context = launch(playwright).new_context(viewport={"width": 1280, "height": 720})
        context.set_default_timeout(PATIENCE_MS)
        yield context


@pytest.fixture
def app(context, url):
    """Every test also shows that the page throws nothing and asks nothing of another server."""
    page = context.new_page()
    errors, requests = [], []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.on("request", lambda request: requests.append(request.url))
    yield App(page, url)
    origin = urlsplit(page.url).netloc
    page.close()
    assert errors == []
    assert {urlsplit(request.removeprefix("blob:")).netloc for request in requests} == {origin}


@pytest.fixture(scope="session")
def program():
    """The native command."""
    return setting("GANTRY")


@pytest.fixture(scope="session")
def gantry(program):
    def run(*arguments):
        done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
