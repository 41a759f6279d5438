import shutil

import pytest
from playwright.sync_api import sync_playwright
from visitor import DESKTOP, Visitor


# Playwright's event loop must not outlive these tests, since others start their own.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.fail("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def visit(browser, cordon, tenant):
    """Opens a new browser profile, signed in with the key of a role, or not at all."""
    visitors = []

    def visit(role=None):
        visitors.append(Visitor(browser.new_context(viewport=DESKTOP), cordon.printed("Control plane:"), tenant.slug))
        if role:
            visitors[-1].sign_in(getattr(tenant, role).key)
        return visitors[-1]

    yield visit
    for visitor in visitors:
        visitor.page.context.close()
    assert [fault for visitor in visitors for fault in visitor.faults] == []
