"""One Chromium for test files that follow each other. Each test has a context of its own in it."""

from contextlib import ExitStack

from tests.support.programs import require


class SharedBrowser(ExitStack):
    chromium = None

    def start(self):
        from playwright.sync_api import expect, sync_playwright

        # The shell opens a page in a fraction of the time that the whole browser takes.
        program = require("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
        expect.set_options(timeout=30_000)
        launch = self.enter_context(sync_playwright()).chromium.launch
        self.callback(setattr, self, "chromium", None)
        self.chromium = launch(executable_path=program, args=["--disable-quic", "--disable-gpu"])
