"""The console tells the truth through rollbacks and outages, and works with a key and a proxy."""

import json
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import replace

import httpx
from playwright.sync_api import expect

from fmrec.store.models import ModelStore
from fmrec.store.retrains import Lease
from tests.app.console.pages import check_accessible, expect_list, tile, visit
from tests.conftest import missing
from tests.processes import server, until
from tests.servers import free_ports

PROXY_CONFIG = """
defaults
    mode http
    timeout connect 5s
    timeout client 60s
    timeout server 60s
    retries 0
listen recs
    bind 127.0.0.1:{port}
    http-request deny deny_status 404 unless {{ path_beg /team/recs/ }}
    http-request replace-path /team/recs(/.*) \\1
    server only {target}
"""


def version_row(page, version):
    return page.locator("#versions tr", has_text=version)


def publish_a_copy(store, **metadata):
    model = store.load(store.live().version)
    version = store.add(replace(model, metadata=replace(model.metadata, **metadata)))
    store.publish(version)
    return version


def test_the_model_view_follows_a_rollback_a_pin_and_a_damaged_version(page, project):
    store = ModelStore(project / "models")
    first = store.live().version
    second = publish_a_copy(store)
    store.retrains.note("published", f"{second} is live")
    lease = Lease(
        next_retrain="2099-01-01T03:00:00+00:00", retraining=False, until=time.time() + 600
    )
    store.retrains.set_lease("one", lease)

    with server("serve", cwd=project) as api:
        visit(page, api, "#model")
        expect(version_row(page, second).locator(".badge")).to_have_text("live")
        expect(page.get_by_role("group", name="Next retrain")).to_contain_text("2099")

        store.rollback()
        expect(page.locator("#serving")).to_have_text(first)
        expect(version_row(page, first).locator(".badge")).to_have_text(["live", "pinned"])
        expect(version_row(page, second).locator(".badge")).to_have_count(0)
        expect(tile(page, "Next retrain")).to_have_text("Paused")
        expect(page.locator("main")).not_to_contain_text("is live")

        damaged = store.add(store.load(first))
        next((project / "models" / damaged).glob("*.npy")).write_bytes(b"damaged")
        store.publish(damaged)
        store.retrains.set_lease("one", lease | {"until": time.time() + 1})  # as if then killed
        expect(page.get_by_role("alert")).to_contain_text(damaged)
        expect(version_row(page, damaged).locator(".badge")).to_have_text("not loaded")
        expect(version_row(page, first).locator(".badge")).to_have_text("live")
        expect(tile(page, "Next retrain")).to_have_text("Not scheduled")


def test_another_data_sets_versions_stand_apart_under_their_own_measures(page, project):
    store = ModelStore(project / "models")
    first = store.live().version
    metadata = store.metadata(first)
    metrics = replace(metadata.metrics, rmse=None, log_loss=0.4321)
    other = publish_a_copy(store, dataset="other", metrics=metrics)
    store.publish(first)
    with server("serve", cwd=project) as api:
        visit(page, api, "#model")
        own = page.get_by_role("region", name=f"Versions of {metadata.dataset}")
        expect(own.locator("th").last).to_have_text("RMSE")
        expect(own.locator("tbody tr")).to_have_count(1)
        apart = page.get_by_role("region", name="Versions of other")
        expect(apart).to_contain_text(other)
        expect(apart.locator("th").last).to_have_text("Log loss")
        expect(apart.locator("td").last).to_have_text("0.432")
        expect(apart).not_to_contain_text("RMSE")


def test_a_hung_or_stopped_server_shows_as_such(page, project, recommender):
    with server("serve", cwd=project) as api:
        visit(page, api, "#users?id=6")
        expect_list(page, "list", recommender.recommend(6))
        api.process.send_signal(signal.SIGSTOP)
        try:
            expect(page.get_by_role("alert")).to_contain_text("did not answer within 10 s")
            expect(page.locator("#list")).to_be_hidden()
        finally:
            api.process.send_signal(signal.SIGCONT)
        api.delete("/users/6")
        expect(page.get_by_text("This user has no history")).to_be_visible()
        page.get_by_role("link", name="Model").click()
        expect(page.locator("#serving")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("The service cannot be reached.")
    expect(page.locator("#serving")).to_be_hidden()
    check_accessible(page)


def test_database_and_storage_outages_show_and_pass(
    page, new_page, trained, bucket, postgres, postgres_server, s3_server, tmp_path
):
    local = ModelStore(trained / "models")
    store = ModelStore(bucket)
    store.publish(store.add(local.load(local.live().version)))
    stores = ["--models", bucket, "--database", postgres]
    with server("serve", *stores, cwd=tmp_path) as api:
        until(lambda: api.put("/items/2", json={"hidden": False}).is_success)
        visit(page, api, "#item?id=1")
        hide = page.get_by_role("button", name="Hide from every list")
        postgres_server.stop()
        try:
            expect(page.get_by_role("alert")).to_contain_text("database")
            hide.click()
            expect(page.get_by_role("alert")).to_have_count(2)
            expect(hide).to_be_visible()
            expect(page.locator("#similar li")).to_have_count(10)
            with server("serve", *stores, cwd=tmp_path) as latecomer:
                other = new_page()
                visit(other, latecomer, "#users?id=6")
                expect(other.locator("#history")).to_contain_text("withheld")
        finally:
            postgres_server.start()
        page.get_by_role("link", name="Model").click()
        expect(tile(page, "Next retrain")).to_have_text("Not scheduled")
        expect(page.get_by_role("alert")).to_have_count(0)

        s3_server.stop()
        try:
            expect(tile(page, "Next retrain")).to_have_text("Unknown")
            expect(page.locator("#versions").get_by_role("alert")).to_be_visible()
            expect(page.locator("#serving")).to_be_visible()
        finally:
            s3_server.start()
        expect(page.locator("#versions .badge")).to_have_text("live", timeout=60_000)
        expect(page.get_by_role("alert")).to_have_count(0)


def try_the_users_list(page):
    """On the API page. Returns the reply to its example."""
    page.get_by_role("link", name="API").click()
    operation = page.locator(".opblock-get", has_text="Recommend For User")
    operation.locator(".opblock-summary-control").click()
    with page.expect_response("**/recommend/*") as sent:
        operation.get_by_role("button", name="Execute").click()
    return sent.value


def test_it_asks_for_the_key_waits_for_a_model_and_hands_the_key_on(page, shop_models, tmp_path):
    key = "sésame-鍵"
    with server("serve", "--api-key", key, cwd=tmp_path) as api:
        visit(page, api)
        check_accessible(page)
        for typed, then in (("wrong", "That key was not accepted."), (key, "run `fmrec train`")):
            page.get_by_label("API key").fill(typed)
            page.keyboard.press("Enter")
            expect(page.get_by_text(then)).to_be_visible()
        shutil.copytree(shop_models, tmp_path / "copy").rename(tmp_path / "models")
        expect(page.locator("#list li")).to_have_count(10)

        line = page.locator("#list .curl code").text_content()
        assert key not in line
        printed = subprocess.check_output(["env", f"FMREC_API_KEY={key}", "sh", "-c", line])
        expect_list(page, "list", json.loads(printed)["items"])
        reply = try_the_users_list(page).json()
        assert (reply["user_id"], reply["source"]) == ("0", "personal")


@contextmanager
def behind_a_prefix(api, folder):
    """A client of HAProxy, which strips the prefix and tells the service nothing of it."""
    program = shutil.which("haproxy") or missing("HAProxy is not installed")
    (port,) = free_ports(1)
    config = folder / "haproxy.cfg"
    config.write_text(PROXY_CONFIG.format(port=port, target=api.base_url.netloc.decode()))
    with (
        subprocess.Popen([program, "-db", "-f", config]) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/team/recs/") as client,
    ):
        try:
            until(lambda: client.get("health/ready").is_success)
            yield client
        finally:
            process.kill()


def test_everything_works_behind_a_proxy_with_a_path_prefix(page, api, recommender, tmp_path):
    refused = []
    page.on("response", lambda reply: reply.status < 400 or refused.append(reply.url))
    with behind_a_prefix(api, tmp_path) as proxy:
        visit(page, proxy, "#try?item=1&as=5")
        expect_list(page, "list", recommender.recommend(history=[{"item_id": 1, "rating": 5}]))
        expect(page.locator("#list .curl")).to_contain_text(f"{proxy.base_url}recommend")
        page.locator("#picks .name").click()
        page.reload()
        expect_list(page, "similar", recommender.similar(1))
        reply = try_the_users_list(page)
        assert reply.url.startswith(f"{proxy.base_url}recommend/")
        page.get_by_role("link", name="Back to the console").click()
        expect(page.locator("#list li")).to_have_count(10)
    assert not refused
