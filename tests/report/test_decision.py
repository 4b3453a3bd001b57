from dataclasses import replace

import pytest

import kmedrift
from kmedrift.cli.output import print_result
from kmedrift.report.decision import decided_by
from kmedrift.verdicts import Finding, FindingKind, Rule
from tests.support.markup import text_of
from tests.support.outcomes import outcome
from tests.support.tables import shop


def lead(result):
    return text_of(result.to_html().partition('id="statistics"')[0])


def test_an_ordinary_day_leads_with_its_unusualness_and_folds_its_small_pvalue_away():
    figures = {"unusualness": 0.62, "pvalue": 0.001, "effect_size": 0.777, "usual_effect": (0.1, 0.2)}
    result = replace(outcome(0).result, rule=Rule.USUAL, **figures)
    assert "62% of the limit" in lead(result)
    assert "0.001" not in lead(result)
    assert "0.777" not in lead(result)
    assert "It did not decide this verdict" in result.to_html()


def test_a_missing_column_is_not_explained_by_a_pvalue():
    result = kmedrift.compare(shop(500, 0), shop(500, 1).drop(columns="city"))
    assert result.pvalue > result.alpha
    assert "A direct check of the table's columns decided this" in lead(result)
    assert "p =" not in lead(result)


@pytest.mark.parametrize(
    ("status", "figures", "words"),
    [
        ("drift", {"rule": Rule.USUAL, "unusualness": 3.21}, "3.2 times the limit"),
        ("drift", {"rule": Rule.USUAL, "unusualness": 1.004}, "1.004 times the limit"),
        ("drift", {}, "at most 1 of 1,000"),
        ("ok", {}, "about 40 of 100"),
        ("ok", {"pvalue": 0.001}, "within the bounds"),
        ("ok", {"test": "hsic", "pvalue": 0.001, "effect_size": 0.42}, "dependence is 0.42"),
    ],
)
def test_the_words_follow_the_rule(status, figures, words):
    assert words in decided_by(replace(outcome(0, status).result, **figures))


def test_nothing_decided_an_untested_batch():
    assert decided_by(outcome(0, "error").result) is decided_by(outcome(0, "inconclusive").result) is None


def test_a_metrics_fixed_bound_is_not_told_as_a_multiple_of_the_usual():
    broken = Finding(("price",), FindingKind.METRIC, None, None, "price: the metric takings is above 5")
    result = replace(outcome(0, "drift").result, rule=Rule.USUAL, unusualness=10, findings=(broken,))
    assert decided_by(result).startswith("A direct check of a metric")
    assert "10 times the limit" in decided_by(replace(result, findings=(replace(broken, unusualness=10),)))


@pytest.mark.parametrize("rule", Rule)
def test_an_untested_batch_is_called_inconclusive_only_if_it_does_not_pass(rule, capsys):
    result = replace(outcome(0, "inconclusive").result, rule=rule, pvalue=0.5)
    print_result(result)
    for text in capsys.readouterr().out, lead(result):
        assert text.lower().startswith("inconclusive") != result.passes
