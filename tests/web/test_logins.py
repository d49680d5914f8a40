"""Logging in and out, and what a token is offered, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import press


@pytest.mark.one_database
def test_logging_in_to_a_server_with_a_token_and_out_again(new_tab, served):
    served.client(token := served.token("atlas")).remember("Invoices are sent on the first Monday")
    page = new_tab(color_scheme="dark")
    page.goto(f"{served.url}/ui")
    page.get_by_label("Token").fill("mistyped")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("token")
    page.get_by_label("Token").fill(token)
    press(page, "Enter")
    expect(page.locator(".claim")).to_contain_text("Invoices")
    page.get_by_role("button", name="Light or dark").click()
    page.get_by_role("button", name="Log out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
