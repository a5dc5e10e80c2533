"""Runs docs/shop.md from top to bottom, and the README's calls for a shop, on a real server."""

import csv
import json
import re
import shlex
import subprocess
from datetime import UTC, datetime

import pytest

from tests import shops
from tests.app.calls import history, item_ids
from tests.processes import ROOT, fmrec, server
from tests.test_docs import SHOP_PAGE, blocks

# The page's first two products are partners in the planted orders.
PRODUCTS = {
    "120": ("230-POT", "Crème teapot", 24),
    "121": ("112-TEA", "Assam 100 g", 4.2),
    "1": ("007-MUG", "Stoneware mug", 9.5),
}


def product(item):
    return PRODUCTS.get(item, (f"SKU-{item}", f"Product {item}", 1 + int(item) % 40))


def write_files(folder):
    """The page's files, filled out with a planted shop."""
    shown = {title: text for _, title, text in blocks(SHOP_PAGE) if title}
    with (folder / "orders.csv").open("w", newline="") as file:
        file.write(shown["orders.csv"])
        for customer, item, seconds, order in shops.orders().rows():
            sku, name, price = product(item)
            time = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"
            row = [order, f"c{customer}", sku, name, 1, price, time]
            csv.writer(file, lineterminator="\n").writerow(row)
    others = [
        {"item_id": product(str(item))[0], "in_stock": item % 5 > 0, "on_sale": item % 7 == 0}
        for item in range(shops.ITEMS)
    ]
    items = others + json.loads(shown["stock.json"])["items"]
    (folder / "stock.json").write_text(json.dumps({"items": items}))


def run(command, api):
    """What a command prints, parsed if it is a reply."""
    words = shlex.split(command.replace("http://127.0.0.1:8000", str(api.base_url)), comments=True)
    if words[0] == "fmrec":
        return fmrec(*words[1:], cwd=api.folder).stdout
    done = subprocess.run([*words, "-sS", "--fail-with-body"], capture_output=True, cwd=api.folder)
    assert done.returncode == 0, (command, done.stdout, done.stderr)
    return json.loads(done.stdout or "null")


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """The server that the page starts. `api.results` has the rest, by heading."""
    folder = tmp_path_factory.mktemp("shop")
    write_files(folder)
    sections = [text.partition("\n") for text in SHOP_PAGE.read_text().split("\n## ")[1:]]
    commands = {heading: re.findall(r"^\$ (.*)", text, re.M) for heading, _, text in sections}
    up = commands["Start"].pop()
    with server(*up.split()[1:], cwd=folder, probe="/health/ready") as client:
        client.folder = folder
        client.results = {
            heading: [run(command, client) for command in own] for heading, own in commands.items()
        }
        yield client


def test_no_slot_is_empty_or_offers_what_is_out_of_stock(api):
    replies = [reply for own in api.results.values() for reply in own if isinstance(reply, dict)]
    lists = [item_ids(reply) for reply in replies if "items" in reply]
    assert len(lists) == 9
    for listed in lists:
        assert listed
        assert all(api.get(f"/items/{item}").json()["in_stock"] for item in listed)


def test_the_home_page_has_what_it_needs_to_draw_a_product(api):
    [home] = api.results["Home page"]
    assert home["source"] == "personal"
    assert len(home["items"]) == 8
    assert all(entry["attributes"]["price"] > 0 for entry in home["items"])


def test_a_teapot_brings_tea_on_its_page_and_in_a_basket(api):
    together, cheaper = api.results["Product page"]
    assert item_ids(together)[0] == "112-TEA"
    assert all(api.get(f"/items/{item}").json()["price"] < 24 for item in item_ids(cheaper))
    [basket] = api.results["Basket"]
    assert "112-TEA" in item_ids(basket)
    assert "230-POT" not in item_ids(basket)


def test_buy_again_new_arrivals_promotions_and_search(api):
    assert set(item_ids(*api.results["Buy again"])) <= {item for item, _ in history(api, "c17")}
    assert item_ids(*api.results["New arrivals"]) == ["305-TIN"]
    [page] = api.results["Promotions"]
    offers = [entry["item_id"] for entry in page["items"] if entry["promoted"]]
    assert [api.get(f"/items/{item}").json()["on_sale"] for item in offers] == [True, True]
    assert item_ids(*api.results["Search"]) == ["230-POT"]


def test_login_moves_the_view_and_an_impression_is_no_event(api):
    assert history(api, "visitor-9f2") == []
    assert history(api, "c17")[0] == ("305-TIN", None)


def test_the_route_and_the_command_give_one_audience(api):
    reply, table = api.results["Audience"]
    user_ids = [member["user_id"] for member in reply["users"]]
    assert len(user_ids) == 100
    assert {"c17", "c18"} <= set(user_ids)
    assert [row["user_id"] for row in csv.DictReader(table.splitlines())] == user_ids


def test_the_readmes_calls_for_a_shop_give_lists(api):
    scripts = [text for kind, _, text in blocks(ROOT / "README.md") if kind == "sh"]
    calls = [line for text in scripts for line in text.splitlines() if line.startswith("curl")]
    assert len(calls) >= 3
    for call in calls:
        reply = run(call, api)
        assert reply.get("items") or reply["users"]
