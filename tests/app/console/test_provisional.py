"""The console says when the model is the provisional one."""

from playwright.sync_api import expect

from fmrec.trainer import pipeline
from tests.app.console.pages import visit
from tests.processes import server


def test_every_view_says_so_until_the_full_model_is_live(page, project):
    source = [project / "ratings.csv", project / "models", None]
    pipeline.train_and_publish(*source, {}, provisional=True)
    with server("serve", cwd=project) as api:
        visit(page, api, "#try")
        notice = page.locator("#provisional")
        expect(notice).to_contain_text("The next retrain replaces it with the full one.")
        pipeline.train(*source, iterations=5, validate=False)
        expect(notice).to_have_count(0)
