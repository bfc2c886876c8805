"""The web site in Chromium, as one person sees it."""

import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 180_000
PHONE, DESKTOP = {"width": 360, "height": 740}, {"width": 1366, "height": 800}
_OFFLINE = ("--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update")


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-sync", "--no-proxy-server", *_OFFLINE]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


class Visitor:
    """One browser profile. It notes each script error, and each request to another site, which it does not send."""

    def __init__(self, browser, url, **options):
        self.url, self.faults = url, []
        self.context = browser.new_context(base_url=url, ignore_https_errors=True, **{"viewport": DESKTOP, **options})
        self.context.set_default_timeout(PATIENCE_MS)
        self.context.route(re.compile(f"^(?!{re.escape(url)}/)"), self._refuse)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: "/hub/" in self.page.url and self.faults.append(str(error)))
        self.page.on("console", lambda said: "Content Security Policy" in said.text and self.faults.append(said.text))

    def _refuse(self, route):
        self.faults.append(route.request.url)
        route.abort()

    def log_in(self, name, password):
        """By keyboard. Returns whether that worked."""
        self.page.goto("/hub/login")
        self.page.get_by_label("Name").fill(name)
        self.page.keyboard.press("Tab")
        self.page.keyboard.type(password)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")
        return "/hub/login" not in self.page.url

    def is_logged_in(self):
        return {200: True, 302: False}[self.context.request.get("/hub/cluster", max_redirects=0).status]

    def open(self, path):
        assert self.page.goto(f"/hub/{path}").status == 200, self.page.inner_text("body")
        return self.page

    def post(self, path, **fields):
        """What a form of the site would send, without following the answer."""
        token = next(it["value"] for it in self.context.cookies(f"{self.url}/hub/") if it["name"] == "_xsrf")
        return self.context.request.post(f"/hub/{path}", form={"_xsrf": token, **fields}, max_redirects=0)

    def fits_a_phone(self):
        self.page.set_viewport_size(PHONE)
        width = self.page.evaluate("document.documentElement.scrollWidth")
        self.page.set_viewport_size(DESKTOP)
        return width <= PHONE["width"]
