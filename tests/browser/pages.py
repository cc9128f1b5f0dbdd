"""Browser pages that block external requests and record them, along with uncaught errors."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from playwright.sync_api import Page

from tests.browser.servers import HOST

TIMEOUT_MS = 120_000


@dataclass
class Tab:
    page: Page
    blocked_urls: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def open_tab(browser, *, theme="light", width=1400, height=1000):
    context = browser.new_context(
        color_scheme=theme,
        viewport={"width": width, "height": height},
        permissions=["clipboard-read", "clipboard-write"],
        service_workers="block",
    )
    context.set_default_timeout(TIMEOUT_MS)
    tab = Tab(context.new_page())

    def block_request(route):
        tab.blocked_urls.append(route.request.url)
        route.abort()

    context.route(_is_external_url, block_request)
    tab.page.on("pageerror", lambda error: tab.errors.append(error.stack or error.message))
    return tab


def _is_external_url(url):
    parts = urlsplit(url)
    return parts.scheme in {"http", "https"} and parts.hostname != HOST
