"""How the expectations read in Data Docs."""

from __future__ import annotations

import html
from typing import Any

from great_expectations.render import RenderedStringTemplateContent, RenderedTableContent

from kmedrift.verdicts import Status


def sentence(template: str, arguments: dict[str, Any], runtime_configuration: dict | None) -> list:
    """Data Docs escapes a template's parameters, so every word of the user's goes in as one."""
    template += " at level $alpha" if arguments.get("alpha") else ""
    template += ", where $row_condition" if arguments.get("row_condition") else ""
    parameters = {"monitor": "its monitor"} | {
        name: _words(value) for name, value in arguments.items() if value or value == 0
    }
    return [_text(f"{template}.", parameters, (runtime_configuration or {}).get("styling"))]


def verdict(validation: Any) -> Any:
    details = validation.result.get("details")
    if details is None:
        return _text("$status", {"status": validation.meta.get("kmedrift_status", Status.ERROR.value)})
    named = {"p-value": details["pvalue"], "effect size": details["effect_size"]}
    figures = ", ".join(f"{name} {value:.2g}" for name, value in named.items() if value is not None)
    explanation = figures if figures and details["status"] != Status.INCONCLUSIVE else details["reason"]
    return _text("$status: $explanation", {"status": details["status"], "explanation": explanation})


def findings(validation: Any) -> list | None:
    found = validation.result.get("details", {}).get("findings")
    if not found:
        return None
    # Data Docs does not escape a table's cells.
    rows = [[html.escape(_described(each)), _figure(each["effect_size"]), _figure(each["pvalue"])] for each in found]
    styling = {"body": {"classes": ["table-bordered", "table-sm", "mt-3"]}}
    return [RenderedTableContent(header_row=["What changed", "Effect size", "p-value"], table=rows, styling=styling)]


def _text(template: str, parameters: dict[str, str], styling: dict | None = None) -> RenderedStringTemplateContent:
    return RenderedStringTemplateContent(
        string_template={"template": template, "params": parameters, "styling": styling or {}}
    )


def _described(finding: dict[str, Any]) -> str:
    return finding["description"] + (f", in {finding['segment']}" if finding["segment"] else "")


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.2g}"


def _words(value: Any) -> str:
    if isinstance(value, dict):
        return _condition(value) or ", ".join(f"{name}: {_words(each)}" for name, each in value.items())
    return ", ".join(map(_words, value)) if isinstance(value, list) else str(value)


def _condition(value: dict[str, Any]) -> str | None:
    if "conditions" in value:
        return f" {value.get('type', 'and')} ".join(f"({_words(each)})" for each in value["conditions"])
    if "is_null" in value:
        return f"{value['column']['name']} is {'' if value['is_null'] else 'not '}null"
    if "operator" in value:
        operator = getattr(value["operator"], "value", value["operator"])
        return f"{value['column']['name']} {operator} {_words(value['parameter'])}"
    return value.get("pass_through_filter")
