"""The one calendar, for single moments. `tables.calendar` applies it to columns: this module stays free of NumPy."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from kmedrift.times import parse_period

HOUR, DAY, WEEK = 3600, 86_400, 604_800

_EPOCH = datetime(1970, 1, 1)
_SECOND = timedelta(seconds=1)
# Periods are counted from 2001-01-01, a Monday. Stored batch keys depend on it.
_ORIGIN_YEAR = 2001
_ORIGIN = (datetime(_ORIGIN_YEAR, 1, 1) - _EPOCH) // _SECOND
_EARLIEST, _LATEST = (datetime.min - _EPOCH) // _SECOND + 2 * DAY, (datetime.max - _EPOCH) // _SECOND - 2 * DAY


@dataclass(frozen=True)
class Calendar:
    """Periods of so many `months`, or else `seconds`, on the wall clock of a zone.

    A period starts when the clock first reaches its time, so a day may have 23 or 25 hours. Periods of an hour or less
    also end when the clocks change: a repeated hour comes twice, and a skipped one never.

    Times are seconds since 1970: an `instant` counts them in UTC, and a `wall` time on the zone's clock.
    """

    months: int = 0
    seconds: int = 0
    origin: int = _ORIGIN

    @classmethod
    def of(cls, period: str) -> Calendar:
        months, length = parse_period(period)
        return cls(months, length // _SECOND)

    @property
    def length(self) -> int:
        """Of the longest period, while the clocks do not change."""
        return self.seconds or self.months * 31 * DAY

    def number(self, wall: int) -> int:
        if not self.months:
            return (wall - self.origin) // self.seconds
        day = _EPOCH + wall * _SECOND
        return ((day.year - _ORIGIN_YEAR) * 12 + day.month - 1) // self.months

    def around(self, first: int, last: int) -> Calendar:
        """Moved, if need be, so that one period holds these wall times: a business day need not start at midnight."""
        if self.number(first) == self.number(last) or last - first >= self.seconds:
            return self
        idle = self.seconds - (last - first)
        return replace(self, origin=first - (idle // 2 if idle > self.seconds // 12 else 0))

    def start_of(self, instant: int, zone: tzinfo | None) -> int:
        """The instant at which the period that holds this one starts."""
        wall = instant + utc_offset(instant, zone)
        if self._is_short:
            start = instant - (wall - self.origin) % self.seconds
            return _clock_change(start, instant, zone) or start
        return _first_at(self._wall(self._reached(instant, zone)), zone)

    def end_of(self, instant: int, zone: tzinfo | None) -> int:
        """The instant at which the next period starts."""
        wall = instant + utc_offset(instant, zone)
        if self._is_short:
            end = instant + self.seconds - (wall - self.origin) % self.seconds
            return _clock_change(instant, end, zone) or end
        return _first_at(self._wall(self._reached(instant, zone) + 1), zone)

    def starts(self, first: datetime, last: datetime) -> Iterator[datetime]:
        """Of each period from the one that holds `first` to the one that holds `last`, in the zone of `first`."""
        start = self.start_of(instant_of(first), first.tzinfo)
        while start <= instant_of(last):
            yield moment_at(start, first.tzinfo)
            start = self.end_of(start, first.tzinfo)

    def last_ended(self, at: datetime) -> datetime:
        """The start of the latest period that has ended by then."""
        return self.before(moment_at(self.start_of(instant_of(at), at.tzinfo), at.tzinfo))

    def before(self, start: datetime) -> datetime:
        """The start of the batch before the one that starts then."""
        if not self._starts_at(start):
            return self._shifted(start, -1)
        return moment_at(self.start_of(instant_of(start) - 1, start.tzinfo), start.tzinfo)

    def end(self, start: datetime) -> datetime:
        """Of the batch that starts then. One that starts within a period is a period long all the same."""
        zone, instant = start.tzinfo, instant_of(start)
        if self.length < DAY and wall_of(start) != instant + utc_offset(instant, zone):  # the clocks skip that time
            return moment_at(_first_at(wall_of(start) + self.seconds, zone), zone)
        end = moment_at(self.end_of(instant, zone), zone) if self._starts_at(start) else self._shifted(start, 1)
        return window_end(start, end)

    @property
    def _is_short(self) -> bool:
        return self.length <= HOUR

    def _starts_at(self, moment: datetime) -> bool:
        instant = instant_of(moment)
        return not moment.microsecond and self.start_of(instant, moment.tzinfo) == instant

    def _wall(self, number: int) -> int:
        if not self.months:
            return self.origin + number * self.seconds
        years, month = divmod(number * self.months, 12)
        if _ORIGIN_YEAR + years > datetime.max.year:
            return _LATEST + 4 * DAY
        return wall_of(datetime(max(_ORIGIN_YEAR + years, 1), month + 1, 1))

    def _reached(self, instant: int, zone: tzinfo | None) -> int:
        """The number of the latest period that the clock has reached, although it may have gone back since."""
        number = self.number(instant + utc_offset(instant, zone))
        while _first_at(self._wall(number + 1), zone) <= instant:
            number += 1
        return number

    def _shifted(self, start: datetime, periods: int) -> datetime:
        if self.months:
            year, month = divmod(start.year * 12 + start.month - 1 + self.months * periods, 12)
            return start.replace(year=year, month=month + 1, day=min(start.day, 28))
        if self.seconds % DAY:
            return (start.astimezone(UTC) + self.seconds * periods * _SECOND).astimezone(start.tzinfo)
        return start + self.seconds * periods * _SECOND


def wall_of(moment: datetime) -> int:
    return (moment.replace(tzinfo=None) - _EPOCH) // _SECOND


def instant_of(moment: datetime) -> int:
    """A moment without a zone is read as UTC."""
    return wall_of(moment) - (moment.utcoffset() or timedelta()) // _SECOND


def moment_at(instant: int, zone: tzinfo | None) -> datetime:
    return _EPOCH + instant * _SECOND if zone is None else datetime.fromtimestamp(instant, zone)


def utc_offset(instant: int, zone: tzinfo | None) -> int:
    if zone is None:
        return 0
    moment = datetime.fromtimestamp(min(max(instant, _EARLIEST), _LATEST), zone)
    return (moment.utcoffset() or timedelta()) // _SECOND


def window_end(start: datetime, end: datetime) -> datetime:
    """The same instant, but on the clock of the start if that goes back within a window of an hour or less.

    A column without a zone is compared with the bounds' own clock, and would have no rows from 01:00 to 01:00.
    """
    offset, length = start.utcoffset() or timedelta(), instant_of(end) - instant_of(start)
    goes_back = length <= HOUR and wall_of(end) - wall_of(start) < length
    return end.astimezone(timezone(offset)) if goes_back else end


def time_shown(first: int, end: int, zone: tzinfo) -> int:
    """For how many seconds the zone's clock shows the wall times from `first` to `end`, which are under a day apart."""
    change = _clock_change(first - DAY, end + DAY, zone)
    if change is None:
        return end - first
    old, new = change + utc_offset(change - 1, zone), change + utc_offset(change, zone)
    return max(min(end, old) - first, 0) + max(end - max(first, new), 0)


def _clock_change(first: int, last: int, zone: tzinfo | None) -> int | None:
    """The instant after `first`, and up to `last`, at which the clocks change."""
    old = utc_offset(first, zone)
    if old == utc_offset(last, zone):
        return None
    return first + bisect_left(range(first, last + 1), True, key=lambda instant: utc_offset(instant, zone) != old)


def _first_at(wall: int, zone: tzinfo | None) -> int:
    """The first instant at which the clock shows this time, or jumps over it."""
    change, old = _clock_change(wall - DAY, wall + DAY, zone), utc_offset(wall - DAY, zone)
    if change is None or wall - old < change:
        return wall - old
    return max(change, wall - utc_offset(change, zone))
