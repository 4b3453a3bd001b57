"""Text, identifiers and timestamps are tested by their form, which does not move merely because time passes."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from kmedrift import compare
from kmedrift.checks.mmd.options import MMD
from kmedrift.checks.pipeline import decide
from kmedrift.reference.snapshot import Reference
from kmedrift.settings import Settings
from testbed.tables import tickets

MONDAY = pd.Timestamp("2024-03-04")


def day(rows, seed, start=MONDAY, span="1D", first_id=0):
    return tickets(rows, np.random.default_rng(seed), pd.Timestamp(start), span, first_id)


@pytest.fixture(scope="module")
def sides():
    return day(2500, 1, span="7D", first_id=98_000), day(1500, 2, MONDAY + pd.Timedelta("7D"), first_id=100_500)


def some(values, share, replacement):
    return values.mask(np.random.default_rng(0).random(len(values)) < share, replacement)


FAULTS = {
    "body: values that are blank: 0% to [34]": lambda t: some(t.body, 0.4, ""),
    "body: (median length|a length) .*20": lambda t: t.body.str[:20],
    r"body: the placeholder NONE: 0% to [23]": lambda t: some(t.body, 0.03, "NONE"),
    "body: values that are misdecoded": lambda t: some(t.body, 0.02, t.body + " cafÃ©"),
    "body: values that are escaped": lambda t: some(t.body, 0.02, t.body + " &amp; more"),
    "body: values with all capitals": lambda t: some(t.body, 0.05, t.body.str.upper()),
    "body: the word '(refund|chargeback|bank)': 0% to [234]": lambda t: some(
        t.body, 0.03, t.body + " Refund chargeback bank."
    ),
    "ref: values (of the shape 9|with no letters): 0% to [12]": lambda t: some(t.ref, 0.02, t.ref.str[4:]),
    "ref: values that are padded": lambda t: some(t.ref, 0.02, t.ref + " "),
    "trace: values of fewer than 32 characters: 0% to 100%": lambda t: t.trace.str[:30],
    "email: one and the same value: 0% to 2": lambda t: some(t.email, 0.25, "user9999999@example.org"),
    "email: repeats of an earlier value: 0% to": lambda t: some(
        t.email, 0.2, t.email.shift(fill_value="a1@example.org")
    ),
    "ticket_id: values that are negative: 0% to [12]": lambda t: some(t.ticket_id, 0.02, -1),
    "ticket_id: values of more than 7 digits": lambda t: t.ticket_id * 10_001,
    "opened_at: (median )?time of day": lambda t: t.opened_at + pd.Timedelta("6h"),
    "closed_at: median lag after opened_at [\\d.]+ min to 5.[\\d]+ h": lambda t: t.closed_at + pd.Timedelta("5h"),
    "closed_at: times at exactly midnight: 0% to 100%": lambda t: t.closed_at.dt.normalize(),
    "closed_at: values that are 1970-01-01: 0% to [12]": lambda t: some(t.closed_at, 0.02, pd.Timestamp(0)),
    r"born: median 19\d\d-\d\d-\d\d to 19\d\d": lambda t: t.born - pd.Timedelta(days=3650),
    "weekday: values that disagree with (opened|closed)_at: 0% to [456]": lambda t: some(t.weekday, 0.05, "Fri"),
    "plan: new level PRO, another spelling of pro, ": lambda t: some(t.plan, 0.2, t.plan.replace("pro", "PRO")),
    "plan: new level enterprize, another spelling of enterprise": lambda t: t.plan.replace("enterprise", "enterprize"),
    "plan: 3 known levels in another case or spelling: 0% to 100% of rows; new level": lambda t: t.plan.str.upper(),
}


@pytest.mark.parametrize("words", FAULTS)
@pytest.mark.slow
def test_a_fault_of_form_is_one_finding_that_quotes_no_cell(sides, words):
    column, (reference, sound) = words.split(":")[0], sides
    batch = sound.assign(**{column: FAULTS[words](sound)})
    result = compare(reference, batch, rule="plain", volume=False)
    assert [finding.columns for finding in result.findings] == [(column,)], result.reason
    assert re.match(words, result.findings[0].description)
    assert 0 < result.findings[0].effect_size <= result.effect_size

    scores, is_hit = result.witness(batch), batch[column] != sound[column]
    assert scores[is_hit].mean() > result.witness(reference).mean() + 0.15
    said = json.dumps(result.to_dict()) + repr(result.explanation.pictures)
    assert result.explanation.pictures.of(0).batch
    assert not any(cell in said for name in ("body", "ref", "email", "trace") for cell in batch[name] if len(cell) > 7)


@pytest.mark.parametrize(
    ("start", "span", "first_id"),
    [
        ("2024-03-11", "1D", 10_000),
        ("2024-03-16 09:00", "3h", 999_000),
        ("2024-04-01", "20min", 500),
        ("2025-01-01 15:00", "100h", 10**5),
    ],
)
@pytest.mark.slow
def test_time_that_passes_is_no_drift(start, span, first_id):
    reference = day(6000, 1, "2024-03-04 13:00", "155h", first_id=4000)
    result = compare(reference, day(3000, 2, start, span, first_id), rule="plain", volume=False)
    assert result.status == "ok", result.reason


def test_the_same_instants_in_another_zone_are_no_drift(sides):
    reference, batch = (side[["minutes"]].assign(at=side.opened_at.dt.tz_localize("UTC")) for side in sides)
    assert (
        compare(reference, batch.assign(at=batch["at"].dt.tz_convert("Asia/Tokyo")), rule="plain", volume=False).status
        == "ok"
    )


def test_the_stamps_of_another_load_are_no_drift(sides):
    reference = sides[0].assign(load_id=0, loaded_at=pd.Timestamp("2024-03-11 02:00:13"), source_file="t_9.csv")
    batch = sides[1].assign(load_id=1, loaded_at=pd.Timestamp("2024-03-12 02:01:00"), source_file="t_10.csv")
    assert compare(reference, batch, rule="plain", volume=False).status == "ok"


def test_text_that_becomes_null_loses_no_words(sides):
    (finding,) = compare(sides[0][["body"]], some(sides[1].body, 0.6, None).to_frame()).findings
    assert finding.kind == "nulls"


def test_a_script_without_spaces_has_words():
    rng = np.random.default_rng(0)
    texts = ["".join(map(chr, 0x4E00 + rng.integers(200, size=20))) for _ in range(2000)]
    reference, batch = pd.DataFrame({"text": texts[:1000]}), pd.DataFrame({"text": texts[1000:]})
    batch["text"] = some(batch.text, 0.05, batch.text.str[2:] + "退款")
    assert re.match(
        "text: the word '[退款]'", compare(reference, batch, roles={"text": "text"}).findings[0].description
    )


def test_a_verdict_says_what_it_covered(sides):
    result = compare(*(side.assign(is_holiday=0) for side in sides), rule="plain", volume=False)
    assert result.coverage == "12 columns: 3 by value, 8 by form, 1 by nulls"
    assert result.coverage in result.reason
    assert result.left_out["body"] == "free text; its form and its nulls are tested"
    assert result.left_out["is_holiday"] == "a calendar column; only its nulls are tested"
    assert "born" not in result.left_out


@pytest.mark.parametrize("share", [1, 0.05])
@pytest.mark.slow
def test_rows_that_are_loaded_twice_are_one_finding(sides, share):
    batch = pd.concat([sides[1], sides[1].sample(frac=share, random_state=0)])
    (finding,) = compare(sides[0], batch, rule="plain", volume=False).findings
    assert (finding.kind, finding.columns) == ("duplicates", ())
    assert (finding.figures.before, finding.figures.after) == pytest.approx((0, batch.duplicated().mean()))


def test_the_usual_share_of_duplicates_is_no_drift(sides):
    reference, batch = (pd.concat([side, side.sample(frac=0.03, random_state=0)]) for side in sides)
    assert compare(reference, batch, rule="plain", volume=False).status == "ok"


@pytest.mark.parametrize(("share", "status"), [(0.05, "ok"), (1, "drift")])
@pytest.mark.slow
def test_duplicates_are_judged_alike_where_the_reference_is_a_sample(share, status):
    def sent(rows, seed, share):
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 2)), columns=["a", "b"])
        return pd.concat([table, table.sample(frac=share, random_state=0)])

    stored = Reference.of(sent(400_000, 1, 0.05), Settings())
    assert len(stored.frame) < stored.rows / 2
    assert decide(MMD(), stored, sent(8000, 2, share), Settings(rule="plain")).status == status


def test_a_table_of_text_alone_is_tested(sides):
    reference, batch = (side[["body"]] for side in sides)
    assert compare(reference, batch).status == "ok"
    assert compare(reference, batch.assign(body=batch.body.str[:25])).status == "drift"


def test_a_word_that_few_texts_have_is_not_quoted(sides):
    body = some(sides[1].body, 0.1, "Please ring Zebulon Quarrington about the late parcel.")
    result = compare(sides[0][["body"]], body.to_frame())
    assert result.status == "drift"
    assert "zebulon" not in (json.dumps(result.to_dict()) + result.to_html()).lower()


def test_a_label_is_quoted_only_from_a_plain_category():
    def customers(seed):
        return pd.DataFrame({"customer": [f"Ann Lee{i}" for i in np.random.default_rng(seed).integers(400, size=2000)]})

    batch = some(customers(2).customer, 0.7, "Ann Lee7").to_frame()
    result = compare(customers(1), batch)
    assert re.match(r"customer: one level: 0\.\d+% to [67]\d% of rows", result.findings[0].description)
    assert "Ann Lee" not in json.dumps(result.to_dict()) + result.to_html()


@pytest.mark.parametrize("words", [words for words in FAULTS if re.search("word|NONE|same value|lag|disagree", words)])
@pytest.mark.slow
def test_chunks_find_the_same(words, saved):
    reference, sound = day(12_000, 1, span="7D"), day(12_000, 2, "2024-03-11", first_id=12_000)
    batch = sound.assign(**{words.split(":")[0]: FAULTS[words](sound)})
    result = compare(saved(reference, "old.parquet"), saved(batch, "new.csv"), rule="plain", volume=False)
    assert result.batch_rows_used == len(batch)
    assert re.match(words, result.findings[0].description)


def test_the_forms_of_a_word_count_together():
    rng = np.random.default_rng(0)
    reference, batch = (tickets(1000, rng)[["body"]] for _ in range(2))
    forms = ["refund"] * 8 + ["refunds", "refunded", "refunding", "refundable"] * 3
    batch.loc[:19, "body"] = [
        text.rpartition(" ")[0] + f" {form}." for text, form in zip(batch.body, forms, strict=False)
    ]
    (finding,) = compare(reference, batch).findings
    assert finding.description.startswith("body: the word 'refund': 0% to 0.8% of rows")
