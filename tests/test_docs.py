"""Runs the docs' examples: `console` blocks, `python` blocks, and files given with `title=`."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.processes import ROOT, fmrec, server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# It needs a shop's data, so it has a test of its own.
SHOP_PAGE = ROOT / "docs/shop.md"
OTHER_PAGES = [page for page in PAGES if page != SHOP_PAGE]


def blocks(page):
    return re.findall(
        r"^```(\w+)(?: title=(\S+))?\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    )


def commands(page, program):
    """Each command, with the output shown under it."""
    found = []
    for kind, _, text in blocks(page):
        if kind == "console":
            for step in text.split("$ ")[1:]:
                line, _, shown = step.partition("\n")
                if line.startswith(program):
                    found.append((shlex.split(line), shown))
    return found


def test_the_requests_shown_succeed(tmp_path):
    with server(
        "up", "--no-validate", "--iterations", 10, cwd=tmp_path, probe="/health/ready"
    ) as api:
        requests = [words for page in OTHER_PAGES for words, _ in commands(page, "curl")]
        assert len(requests) > 20
        for words in requests:
            local = [word.replace("http://127.0.0.1:8000", str(api.base_url)) for word in words]
            done = subprocess.run(
                [*local, "-sS", "--fail-with-body"], capture_output=True, text=True
            )
            assert done.returncode == 0, (words, done.stdout)


@pytest.mark.parametrize(
    "page",
    [page for page in OTHER_PAGES if commands(page, "fmrec") or "```python" in page.read_text()],
    ids=lambda page: page.name,
)
def test_the_commands_and_programs_shown_run(page, project, request):
    if "ml-100k/" in page.read_text():
        for edition in ("ml-100k", "ml-latest-small"):
            (project / edition).symlink_to(request.getfixturevalue("movielens") / edition)
    for _, title, text in blocks(page):
        if title:
            (project / title).write_text(text)
    for words, shown in commands(page, "fmrec"):
        printed = fmrec(*words[1:], cwd=project).stdout
        assert not shown or printed == shown
        if words[1] == "evaluate":
            assert 0.86 < float(printed.splitlines()[1].split()[1]) < 0.94
    for kind, _, text in blocks(page):
        if kind == "python":
            assert subprocess.check_output([sys.executable, "-c", text], cwd=project)


def anchors(page):
    """Those that GitHub gives its headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text()):
        target, _, anchor = link.partition("#")
        file = page.parent / target if target else page
        assert file.exists(), link
        if anchor:
            assert anchor in anchors(file), link
