"""Fixtures for every test, and the rule that nothing is skipped in CI."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The data sets, which are not part of the project."""
    folder = Path(os.environ.get("NEXTVIEW_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the data sets are not at {folder}; set NEXTVIEW_DATA")
    return folder


def pytest_collection_modifyitems(items):
    """The longest files start first, so that no worker is left alone with one at the end.

    Only one of them is for depth, and one for photos, so that no two workers compile the same loops at once.
    """
    longest = (
        "test_install.py",
        "plugins/depth/test_default.py",
        "plugins/photos/test_real.py",
        "plugins/photos",
        "plugins",
    )
    items.sort(key=lambda item: [not item.nodeid.startswith(f"tests/{each}") for each in longest])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _failed_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _failed_if_skipped_in_ci((yield))


def _failed_if_skipped_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr[-1]}"
    return report
