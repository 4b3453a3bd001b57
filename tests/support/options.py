"""A value other than the default for every option."""

from kmedrift.monitor import Monitor
from kmedrift.monitor.definition.monitor import OPTIONS

_WRITTEN = {
    "columns": ["a", "b"],
    "exclude": ["c"],
    "roles": {"b": "level"},
    "time_column": "t",
    "period": "2h",
    "group": "g",
    "tolerances": {"a": "2%"},
    "max_effect": 0.25,
    "segments": ["b"],
    "unique_key": ["k"],
    "metrics": {"total": {"sum": "a", "by": "b"}},
    "alpha": 0.05,
    "n_resamples": 99,
    "seed": 7,
    "timezone": "Asia/Tokyo",
    "test": {"kind": "locations", "count": 3},
    "holidays": ["US-CA", "2024-12-24"],
    "wait": "6h",
    "recheck": 3,
    "silent_after": "36h",
    "site_url": "https://example.org/drift/",
    "pages_url": "https://example.org/kmedrift/",
}


def _example(option):
    if option.shape is bool:
        return not option.default
    return next((word for word in option.choices if word != option.default), None) or _WRITTEN[option.name]


EXAMPLES = {name: _example(option) for name, option in OPTIONS.items()}


def as_in_a_monitor(name):
    return getattr(Monitor(name="m", **{name: EXAMPLES[name]}), name)
