"""Filling a template, so that users' text stays text and reads as it was written."""

from __future__ import annotations

import re
from datetime import datetime
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup, escape

from kmedrift import times, wording
from kmedrift.report.decision import verdict_name
from kmedrift.text import printable

_LONGEST_TEXT = 600
_RIGHT_TO_LEFT_WORD = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc][\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc0-9_-]*"
_RIGHT_TO_LEFT = re.compile(f"{_RIGHT_TO_LEFT_WORD}(?: {_RIGHT_TO_LEFT_WORD})*")


def content_policy(*, has_forms: bool = False) -> str:
    """No script, and no request: all that a page shows is in it."""
    forms = "self" if has_forms else "none"
    return f"default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action '{forms}'"


def render(template: str, *, zone: str | None = None, **values: Any) -> str:
    """Times are shown in the `zone`, or else each in its own."""
    defaults = {"inline": False, "site": None, "address": None, "trail": (), "now": times.now()}
    return _templates().get_template(template).render(defaults | values, zone=zone and times.parse_zone(zone))


def _plain(text: object) -> Markup:
    """Bounded, and with no character that could reorder or hide what is around it. It suits an attribute too."""
    return escape(wording.cut(printable(text), _LONGEST_TEXT))


def _verbatim(text: str) -> Markup:
    """Whole, for what is to be copied."""
    return _isolated(escape(printable(text)))


def _isolated(text: Markup) -> Markup:
    """A name in Arabic or Hebrew would otherwise take the numbers and punctuation beside it along."""
    return Markup(_RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", str(text)))


@jinja2.pass_context
def _shown(context: Any, value: Any) -> Any:
    if isinstance(value, datetime):
        return f"{value.astimezone(context.get('zone') or value.tzinfo):%Y-%m-%d %H:%M %Z}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
    if isinstance(value, str) and not isinstance(value, Markup):
        return _isolated(_plain(value))
    return "" if value is None else value


def _ago(moment: datetime) -> str:
    seconds = (times.now() - moment).total_seconds()
    size, unit = wording.duration_unit(seconds)
    return "just now" if seconds < 120 else f"{seconds // size:,.0f} {unit} ago"


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kmedrift.report"),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "listed": wording.listed,
        "cut": wording.cut,
        "counted": wording.counted,
        "percent": wording.percent,
        "count": "{:,}".format,
        "plain": _plain,
        "verbatim": _verbatim,
        "ago": _ago,
    }
    environment.globals |= {"content_policy": content_policy, "verdict_name": verdict_name}
    return environment
