"""Finds the parts of the dashboard's page as a person does."""

from playwright.sync_api import expect


def headline(page):
    return expect(page.get_by_role("heading", level=1))


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
