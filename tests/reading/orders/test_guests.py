import pytest

from fmrec.data.ids import is_guest
from tests.reading.orders.exports import case, export, labels
from tests.reading.tables import text
from tests.shops import guest_id


def test_woocommerces_customer_0_is_a_guest_for_each_order():
    data = case("woo_guest.csv")
    assert (len(data.events), len(data.users.ids), len(data.items.ids)) == (60, 12, 10)
    guests = [user for user in data.users.ids if is_guest(user)]
    assert guests == [guest_id(str(order)) for order in range(500, 505)]


def test_shopifys_email_is_carried_down_its_order():
    data = case("shopify_first_line.csv", implicit=True)
    assert (len(data.events), len(data.items.ids)) == (60, 10)
    assert set(data.users.ids) == {f"c{number}@example.org" for number in range(12)}
    assert data.items.frame.row(3, named=True) == {"title": "Thing 3", "price": 8}


@pytest.mark.parametrize("nobody", ["", "0", "-1", "Guest", "anonymous"])
def test_guests_are_not_one_person(load, nobody):
    data = load(export((1, nobody, "a", 1, 2), (2, nobody, "a", 1, 2), (3, "ana", "b", 1, 2)))
    assert set(data.users.ids) == {guest_id("1"), guest_id("2"), "ana"}


def test_user_0_of_users_numbered_from_0_is_a_person(load):
    lines = [(order, order % 8, "a", 1, 2) for order in range(20)]
    assert labels(load(export(*lines)).events.users).count("0") == 3
    assert "0" in load("user,item\n0,a\n0,b\n0,c\n0,d\n500,a\n").users.ids


def test_user_0_with_far_more_orders_than_anyone_is_the_guests(load):
    lines = [(order, order if order < 8 else 0, "a", 1, 2) for order in range(1, 13)]
    assert sum(map(is_guest, load(export(*lines)).users.ids)) == 5


def test_with_no_order_id_guests_are_set_aside(load):
    rows = [(user, "a") for user in ["guest", "guest", *range(1, 20)]]
    data = load(text(rows, ["user", "item"]))
    assert len(data.users.ids) == 19
    (set_aside,) = data.account.set_aside
    assert set_aside.rows == 2
    assert "no order id" in set_aside.reason


def test_lines_with_no_order_customer_or_date_continue_the_order_above(load):
    data = load("order,customer,date,sku\n1,ana,2024-01-01,a\n,,,b\n2,,2024-01-02,a\n,,,c\n")
    assert labels(data.events.users) == ["ana", "ana", guest_id("2"), guest_id("2")]
    assert data.events.times.tolist() == [1_704_067_200] * 2 + [1_704_153_600] * 2
