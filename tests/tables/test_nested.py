"""Structs, maps, lists and JSON text are tested part by part, alike from every source."""

import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import JSONB

import kmedrift
from kmedrift.monitor import Monitor, run
from kmedrift.settings import Settings
from kmedrift.sources import SqlSource, open_table
from kmedrift.tables.columns import as_levels
from kmedrift.tables.fitting import MAX_KEYS
from kmedrift.tables.nested import MAX_DEPTH
from kmedrift.tables.schema import Schema

pytestmark = pytest.mark.filterwarnings("error")

PARTS = [
    "order.amount",
    "order.buyer.tier",
    "order.buyer.*",
    "order.coupon",
    "order.lines.length",
    "order.lines[].price",
    "order.lines[].size",
    "order.lines[].*",
    "order.tags.length",
    "order.tags[]",
    "order.*",
]


def orders(seed, rows=600):
    rng = np.random.default_rng(seed)

    def order():
        lines = [
            {"price": int(rng.integers(1, 400)) / 4, "size": "SML"[rng.integers(3)]} for _ in range(rng.integers(4))
        ]
        tags = rng.choice(["new", "gift", "rush"], rng.integers(3), replace=False).tolist()
        own = {
            "amount": round(rng.lognormal(3), 2),
            "buyer": {"tier": "ab"[rng.integers(2)]},
            "lines": lines,
            "tags": tags,
        }
        return own | ({"coupon": "fall"} if rng.random() < 0.3 else {})

    return [None if rng.random() < 0.05 else order() for _ in range(rows)]


def table(cells):
    return pd.DataFrame({"x": np.random.default_rng(len(str(cells))).normal(size=len(cells)), "order": cells})


def as_text(frame):
    return frame.assign(order=[cell and json.dumps(cell) for cell in frame["order"]])


def compare(reference, batch, **options):
    return kmedrift.compare(reference, batch, n_resamples=199, **options)


def changed(cells, change, share=1):
    return [change(cell) if cell and row < share * len(cells) else cell for row, cell in enumerate(cells)]


def written(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        as_text(frame).to_csv(path, index=False)
    return path


WAYS = {
    "dicts": lambda frame, folder: frame,
    "text": lambda frame, folder: as_text(frame),
    "arrow": lambda frame, folder: pa.Table.from_pandas(frame),
    "parquet": lambda frame, folder: written(frame, folder / "t.parquet"),
    "parquet through pandas": lambda frame, folder: pd.read_parquet(written(frame, folder / "t.parquet")),
    "json lines": lambda frame, folder: written(frame, folder / "t.jsonl"),
    "csv": lambda frame, folder: written(frame, folder / "t.csv"),
}


def labels(read):
    columns = {name: as_levels(column) for name, column in read.items() if name != "x"}
    return {name: column.spread(column.labels.to_numpy(object), None).tolist() for name, column in columns.items()}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.slow
def test_every_source_gives_the_same_parts_with_the_same_values(way, tmp_path):
    frame = table(orders(0))
    schema, expected = Schema.fit_and_read(frame, Settings())
    opened = open_table(WAYS[way](frame, tmp_path), Settings())
    assert list(schema.fields) == ["x", *PARTS]
    assert Schema.fit(opened, Settings()) == schema == Schema.from_dict(json.loads(json.dumps(schema.to_dict())))
    assert labels(schema.read(opened)) == labels(expected)
    assert labels(schema.read(opened[7:20])) == {name: cells[7:20] for name, cells in labels(expected).items()}


FAULTS = {
    "order.amount": lambda cell: cell | {"amount": cell["amount"] * 100},
    "order.buyer.tier": lambda cell: cell | {"buyer": {"tier": "c"}},
    "order.coupon": lambda cell: {key: value for key, value in cell.items() if key != "coupon"},
    "order.*": lambda cell: cell | {"channel": "app"},
    "order.lines[].price": lambda cell: cell | {"lines": [line | {"price": -1} for line in cell["lines"]]},
    "order.tags.length": lambda cell: cell | {"tags": cell["tags"] * 2},
}


@pytest.mark.parametrize("part", FAULTS)
@pytest.mark.slow
def test_a_fault_is_found_in_its_part(part):
    reference, batch = table(orders(0)), table(changed(orders(1), FAULTS[part], 0.6))
    result = compare(as_text(reference), batch)
    assert result.findings[0].columns[0] == part
    assert result.witness(batch)[:360].mean() > result.witness(batch)[360:].mean()


@pytest.mark.parametrize(
    ("change", "finding"),
    [
        (lambda text: text[:30], "order: objects became other values"),
        (lambda text: text.replace('"amount": ', '"amount": "free", "was": '), "order.amount: numbers became text"),
    ],
)
def test_a_change_of_type_is_one_schema_finding(change, finding):
    reference, batch = (as_text(table(orders(seed))) for seed in (0, 1))
    batch.loc[:2, "order"] = batch["order"][:3].map(change)
    assert [each.description for each in compare(reference, batch).findings] == [f"{finding} in 0.5% of rows"]


@pytest.mark.slow
def test_the_level_holds_with_rare_keys_and_lists():
    def events(seed):
        rng = np.random.default_rng(seed)
        rare = (f"flag_{'abcdefghijklmnopqrstuvwxyz'[key % 26] * (1 + key // 26)}" for key in rng.zipf(1.5, 300) % 200)
        return table([{"ms": rng.normal(), "os": "ios", key: 1, "codes": [1, 2, 3][: rng.integers(4)]} for key in rare])

    assert np.mean([compare(events(2 * seed), events(2 * seed + 1)).pvalue for seed in range(15)]) > 0.3


@pytest.mark.parametrize("saved_as", ["dicts", "map", "pairs"])
@pytest.mark.slow
def test_a_map_keyed_by_ids_is_tested_as_keys_and_values(saved_as):
    def scores(seed, factor=1):
        rng = np.random.default_rng(seed)
        cells = [
            {f"u{key}": factor * rng.random() for key in rng.integers(10**5, size=rng.integers(4))} for _ in range(500)
        ]
        maps = pa.table(
            {"scores": pa.array([list(cell.items()) for cell in cells], pa.map_(pa.string(), pa.float64()))}
        )
        return {"dicts": pd.DataFrame({"scores": cells}), "map": maps, "pairs": maps.to_pandas()}[saved_as]

    roles = Schema.fit(open_table(scores(0), Settings()), Settings()).roles
    assert roles == {"scores.length": "number", "scores.key": "identifier", "scores.value": "number"}
    assert compare(scores(0), scores(1)).status == "ok"
    assert compare(scores(0), scores(1, 10)).findings[0].columns[0] == "scores.value"


@pytest.mark.slow
def test_depth_and_keys_are_bounded():
    deep = 1
    for _ in range(50):
        deep = {"in": deep}
    wide = {f"key {'x' * (number // 26)}{chr(97 + number % 26)}": number for number in range(400)}
    schema = Schema.fit(pd.DataFrame({"deep": [deep] * 20, "wide": [wide] * 20}), Settings())
    assert schema.left_out == {"deep" + ".in" * MAX_DEPTH: f"nested more than {MAX_DEPTH} deep"}
    assert len(schema.fields_of(["wide"])) == MAX_KEYS + 1


def test_lists_of_one_length_are_vectors_in_text_too():
    matrix = np.random.default_rng(0).normal(size=(2, 300, 6))
    text = pd.DataFrame({"v": [json.dumps(row) for row in matrix[0].tolist()]})
    assert Schema.fit(text, Settings()).roles == {"v": "vector"}
    assert compare(text, pd.DataFrame({"v": list(matrix[1])})).status == "ok"
    ragged = pd.DataFrame({"v": [*matrix[1, 3:], [1.0], [], [2.0, 3.0]]})
    assert compare(text, ragged).reason == "Drift in v: vectors of 6 numbers have another width in 1% of rows."


@pytest.mark.parametrize("way", ["dicts", "parquet", "csv", "json lines"])
@pytest.mark.slow
def test_options_take_the_name_of_a_parent_or_of_a_part(way, tmp_path):
    reference, batch = table(orders(0)), WAYS[way](table(changed(orders(1), FAULTS["order.amount"])), tmp_path)
    for options, status in [
        ({"columns": ["order"]}, "drift"),
        ({"columns": ["order.amount"]}, "drift"),
        ({"columns": ["order.lines", "order.tags[]"]}, "ok"),
        ({"exclude": ["order"]}, "ok"),
        ({"exclude": ["order.amount"]}, "ok"),
        ({"roles": {"order.amount": "calendar"}}, "ok"),
        ({"tolerances": {"order.amount": "100%"}}, "ok"),
        ({"test": "classifier"}, "drift"),
    ]:
        assert compare(reference, batch, **options).status == status, options
    assert list(compare(reference, batch, roles={"order": "text"}).left_out) == ["order"]
    assert compare(reference, batch, segments=["order.buyer.tier"]).findings[0].columns[0] == "order.amount"
    with pytest.raises(kmedrift.ConfigurationError, match=r"did you mean 'order\.amount'"):
        compare(reference, batch, exclude=["order.amonut"])


def test_jsonb_and_arrays_are_read_as_python_s_objects_are(postgres):
    url, cells = postgres.new_database(), orders(0)
    frame = pd.DataFrame({"order": cells, "tags": [cell and cell["tags"] for cell in cells]})
    engine = sa.create_engine(url)
    frame.to_sql("t", engine, index_label="n", dtype={"order": JSONB(none_as_null=True), "tags": sa.ARRAY(sa.Text)})
    engine.dispose()
    schema, expected = Schema.fit_and_read(frame, Settings())
    opened = open_table(SqlSource(url, query='SELECT "order", tags FROM t ORDER BY n'), Settings())
    assert Schema.fit(opened, Settings()).roles == schema.roles
    assert labels(schema.read(opened)) == labels(expected)


@pytest.mark.slow
def test_any_cells_get_a_verdict():
    rng = np.random.default_rng(0)
    plain = [None, np.nan, 1, 2.5, True, "a", "", "{", "[]", b"\xff", 2**70, pd.NA, pd.Timestamp(0), Decimal("1.5")]

    def cell(kinds, depth=2):
        kind, size = rng.choice(kinds) if depth else 0, rng.integers(3)
        parts = [cell(kinds, depth - 1) for _ in range(size if kind else 0)]
        shapes = [plain[rng.integers(len(plain))], parts, dict(zip("a.", parts, strict=False)), tuple(parts)]
        return [*shapes, dict(enumerate(parts)), rng.normal(size=size), np.zeros((size, 2)), {"a", "b"}][kind]

    for _ in range(60):
        sides = [rng.choice(8, rng.integers(1, 4)) for _ in range(2)]
        frames = [table([cell(kinds) for _ in range(30)]) for kinds in (sides[0], *sides)]
        assert Schema.fit(frames[0], Settings()).mismatches(frames[0]) == []
        assert {compare(frames[0], batch).status for batch in frames[1:]} <= {"ok", "drift"}


def test_a_flattened_reference_meets_a_nested_batch():
    flat = pd.json_normalize([{"order": {"amount": cell["amount"]}} for cell in orders(0) if cell])
    nested = pd.DataFrame({"order": [{"amount": cell["amount"]} for cell in orders(1) if cell]})
    assert (compare(flat, nested).status, compare(nested, flat).status) == ("ok", "ok")


@pytest.mark.slow
def test_a_large_table_is_read_in_chunks(saved):
    reference, batch = table(orders(0, 8000)), table(changed(orders(1, 8000), FAULTS["order.amount"], 0.05))
    result = compare(saved(reference, "a.parquet"), saved(batch, "b.parquet"))
    assert (result.findings[0].columns[0], result.batch_rows_used) == ("order.amount", 8000)


@pytest.mark.slow
def test_a_monitor_of_an_id_a_time_and_json(tmp_path):
    monitor = Monitor(name="events", store=tmp_path / "store.db", n_resamples=199)

    def judged(day, change=dict):
        start = pd.Timestamp("2024-01-01") + pd.Timedelta(days=day)
        frame = as_text(table(changed(orders(day, 200), change))).drop(columns="x")
        frame = frame.assign(id=np.arange(200) + 200 * day, ts=pd.date_range(start, periods=200, freq="7min"))
        return run(monitor, frame, time=start).result

    assert all(judged(day).passes for day in range(9))
    for day, part in enumerate(["order.amount", "order.*", "order.coupon"], 9):
        assert judged(day, FAULTS[part]).findings[0].columns[0] == part.replace("*", "channel")
    assert judged(12).status == "ok"
