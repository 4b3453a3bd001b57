"""Where alerts go. A channel's URL is a secret, so everything else knows a channel by its name."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from kmedrift.environment import VARIABLE, expand
from kmedrift.errors import ConfigurationError

# Gives the Apprise URL of an Airflow connection id.
Connections = Callable[[str], str]

_CONNECTION = re.compile(r"connection:([\w.-]+)")
_SCHEME = re.compile(r"(\w+)://.*", re.DOTALL)
_FORMS = "an Apprise URL such as slack://..., ${VARIABLE} or connection:ID"


@dataclass(frozen=True)
class Channel:
    """`target` is an Apprise URL (which may contain variables), `${VARIABLE}`, or `connection:ID`."""

    name: str
    target: str = field(repr=False)

    @property
    def locator(self) -> str | None:
        """The target if it only says where the URL is kept, which makes it safe to store."""
        return self.target if VARIABLE.fullmatch(self.target) or _CONNECTION.fullmatch(self.target) else None

    def url(self, connections: Connections | None = None) -> str:
        connection = _CONNECTION.fullmatch(self.target)
        if connection is None:
            return expand(self.target).strip()
        if connections is None:
            raise ConfigurationError(f"the connection {connection[1]} can be read only in an Airflow task")
        return connections(connection[1])


ChannelSpec = str | Mapping[str, str] | Iterable[str | Channel] | None


def parse_channels(spec: ChannelSpec) -> tuple[Channel, ...]:
    """Channels from names and targets, or from targets alone, which are named after their scheme or variable."""
    if isinstance(spec, Mapping):
        for name, target in spec.items():
            if not re.fullmatch(r"[\w .#@-]{1,100}", str(name)):
                raise ConfigurationError("a channel's name has at most 100 letters, digits, spaces and .#@-_")
            _default_name(target)
        return tuple(Channel(str(name), target) for name, target in spec.items())
    if not isinstance(spec, Iterable | None):
        raise ConfigurationError(f"a channel is {_FORMS}")
    channels: list[Channel] = []
    seen: Counter[str] = Counter()
    for each in [spec] if isinstance(spec, str) else spec or ():
        channel = each if isinstance(each, Channel) else Channel(_default_name(each), each)
        if all(channel.target != other.target for other in channels):
            seen[channel.name] += 1
            suffix = f" ({seen[channel.name]})" if seen[channel.name] > 1 else ""
            channels.append(Channel(channel.name + suffix, channel.target))
    return tuple(channels)


def _default_name(target: object) -> str:
    if isinstance(target, str) and (match := _CONNECTION.fullmatch(target) or _SCHEME.fullmatch(target)):
        return match[1]
    if isinstance(target, str) and (match := VARIABLE.match(target)):
        return match[1]
    raise ConfigurationError(f"a channel is {_FORMS}")
