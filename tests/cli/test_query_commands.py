import pytest

SPEC = """
    dags:
      nightly: {schedule_interval: "0 2 * * *", owner: data@example.org}
    tables:
      shop.orders: {owners: [ann@example.org], tags: [daily, money]}
      shop.totals: {schedule: {dag: nightly}}
"""


@pytest.fixture
def shop(folder):
    folder.spec(SPEC)
    folder.sql("shop.orders", "select 1 as id")
    folder.sql("shop.totals", "select count(*) as n from shop.orders")
    return folder


def test_info_shows_owners_tags_schedule_inputs_and_the_last_update(shop):
    assert shop.napkin("run", "--only", "shop.orders").status == 0

    orders, totals = shop.napkin("query", "info", "shop.*", "--format", "json").json

    assert (orders["owners"], orders["tags"]) == (["ann@example.org"], ["daily", "money"])
    assert (orders["last_updated"][:2], totals["last_updated"]) == ("20", None)
    assert shop.napkin("query", "info", "sql/shop/totals.sql").out.splitlines()[-4:] == [
        "  owners: data@example.org",
        "  schedule: dag: nightly, schedule_interval: 0 2 * * *",
        "  inputs: shop.orders",
        "  last updated: never, by napkin",
    ]


def test_info_reaches_a_server_only_when_asked(shop):
    server = ("--override", "/db_url=postgresql://${NO_SUCH_HOST}/shop")
    assert shop.napkin("query", "info", *server).status == 0
    assert "NO_SUCH_HOST" in shop.napkin("query", "info", "--last-updated", *server).err
    assert not (shop.path / "data").exists()


def test_info_suggests_a_name(shop):
    run = shop.napkin("query", "info", "shop.order")
    assert (run.status, 'did you mean "shop.orders"' in run.err) == (2, True)
