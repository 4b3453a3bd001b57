from kmedrift.store import mutes
from kmedrift.store.mutes import Mute
from tests.support.outcomes import day


def test_a_mute_holds_for_its_monitor_or_for_all_until_its_end(store):
    with store.write("orders") as connection:
        own, everyone, _ = (
            mutes.add(connection, Mute(monitor=name, starts_at=day(at), ends_at=day(at + 2), created_at=day(0)))
            for name, at in [("orders", 0), (None, 1), ("stock", 1)]
        )
        assert [mutes.find(connection, "orders", at=day(at)) for at in range(4)] == [
            [own],
            [own, everyone],
            [everyone],
            [],
        ]
        assert [mutes.remove(connection, own.id) for _ in range(2)] == [True, False]
    assert store.query("SELECT monitor FROM kmedrift_mutes ORDER BY mute_id") == [
        {"monitor": None},
        {"monitor": "stock"},
    ]
