"""What an alert says, where it goes, and sending it through Apprise."""

from kmedrift.alerts.channels import Channel, ChannelSpec, Connections, parse_channels
from kmedrift.alerts.messages import Alert, AlertKind, Severity
from kmedrift.alerts.sending import DeliveryError, check_channels, send

__all__ = [
    "Alert",
    "AlertKind",
    "Channel",
    "ChannelSpec",
    "Connections",
    "DeliveryError",
    "Severity",
    "check_channels",
    "parse_channels",
    "send",
]
