"""The report on one batch, and the rendering that it shares with other pages."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from kmedrift import wording
from kmedrift.errors import ConfigurationError
from kmedrift.explain.pictures import Pictures
from kmedrift.report.batch_map import BatchMap
from kmedrift.report.plots import picture_svg
from kmedrift.report.style import WIDTH, figure, inline_svg, label
from kmedrift.report.timeline import Point, draw_timeline
from kmedrift.verdicts import KernelChoice, Rule, Status, Verdict

# No script, and no request: all that a page shows is in it.
CONTENT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
_LONGEST_TEXT = 600


@dataclass(frozen=True, kw_only=True)
class Report:
    """All that the page shows. Only `result` is needed; the rest is what a monitor knows."""

    result: Verdict
    pictures: Pictures | None = None
    monitor: str | None = None
    batch_key: str | None = None
    batch_time: datetime | None = None
    superseded_at: datetime | None = None
    record: Mapping[str, Any] = field(default_factory=dict)  # more facts about the run, by their captions
    points: Sequence[Point] = ()
    incidents: Sequence[Any] = ()  # of the store, newest first
    incident_id: int | None = None
    batch_map: BatchMap | None = None

    @classmethod
    def of(cls, result: Verdict, **context: Any) -> Report:
        return cls(result=result, pictures=result.explanation and result.explanation.pictures, **context)

    def html(self, *, inline: bool = False, trail: Sequence[tuple[str, str]] = ()) -> str:
        """A whole page or, with `inline`, an element for a notebook. `trail` holds links, as text and address."""
        pictures = self.pictures or Pictures([], [])
        return render(
            "report.html",
            **vars(replace(self, pictures=pictures)),
            plots={each.finding: Markup(picture_svg(each, pictures.sides)) for each in pictures.pictures},
            timeline=timeline_svg(self.points, self.batch_time) if len(self.points) > 1 else None,
            kernels=_grouped(self.result.kernels),
            inline=inline,
            trail=trail,
        )


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render({"inline": False, "trail": ()} | values)


def timeline_svg(points: Sequence[Point], marked: datetime | None = None) -> Markup:
    with figure(WIDTH, 4.6 if any(point.unusualness is not None for point in points) else 3.3) as drawn:
        draw_timeline(drawn, points, marked)
        return Markup(inline_svg(drawn))


def save(page: str, path: str | os.PathLike[str]) -> None:
    try:
        Path(path).expanduser().write_text(page, encoding="utf-8")
    except OSError as error:
        raise ConfigurationError(f"cannot write the report to {os.fspath(path)}: {error.strerror}") from None


def _grouped(kernels: Sequence[KernelChoice]) -> dict[str, list[KernelChoice]]:
    families: dict[str, list[KernelChoice]] = {}
    for kernel in kernels:
        families.setdefault(kernel.family, []).append(kernel)
    return families


def _verdict(result: Verdict) -> str:
    if result.status == Status.INCONCLUSIVE and result.rule == Rule.WARMING_UP:
        return "warming up"
    return str(result.status)


def _shown(value: Any) -> Any:
    """Every text is bounded, and has no character that could reorder or hide what is around it."""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M %Z}"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.3g}"
    if isinstance(value, str) and not isinstance(value, Markup):
        return label(value, _LONGEST_TEXT)
    return "" if value is None else value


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
    environment.filters |= {"listed": wording.listed, "count": "{:,}".format, "verdict": _verdict}
    environment.globals["content_policy"] = CONTENT_POLICY
    return environment
