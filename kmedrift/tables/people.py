"""Whether a column's labels stand for people: a few agents or customers fill it just as a category's levels do."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache

from kmedrift.tables.evidence import words_of


def _ending(words: str, then: str) -> re.Pattern[str]:
    return re.compile(rf"(^| )({'|'.join(words.split())})s? ?({'|'.join(then.split())})?$")


_PEOPLE = _ending(
    "account actor adviser advisor agent applicant approver assignee attendee author beneficiary borrower buyer by "
    "caller candidate cardholder cashier clerk client consultant contact courier creator customer doctor donor driver "
    "editor employee guest holder inspector manager member nurse officer owner passenger patient payee payer "
    "person physician player recipient rep reporter representative requester reviewer rider salesperson "
    "seller sender staff student subscriber supervisor teacher technician tenant user worker",
    "name id key no nr number code login handle",
)
_THEIR_DETAILS = _ending(
    "first.?name last.?name full.?name given.?name family.?name middle.?name maiden.?name display.?name screen.?name "
    "surname forename nickname login email mail phone mobile address street iban ssn passport ip",
    "number line",
)
_THINGS = _ending(
    "area branch brand campaign category channel city class country currency department dept district division "
    "factory line location market metric model office plan plant product province queue region sector segment service "
    "shop site sku source state station store team territory tier type unit warehouse zone",
    "name id key no nr number code",
)
# Common in many countries, and seldom the first word of a place or a product.
_GIVEN_NAMES = """
aaron adam ahmed aisha alan albert alejandro alessandro alex alexander ali alice amanda amit amy ana andrea andreas
andrew angela anil ann anna anne anthony antonio arjun ashley barbara ben benjamin betty bob brandon brenda brian bruce
camille carlos carmen carol catherine charles chen chloe chris christian christina christine christopher claire claudia
cynthia daniel david deborah debra dennis diana diego dmitri donald donna dorothy douglas edward elena elizabeth emily
emma eric erin eva fatima felix fernando francesca francisco frank gary george giulia giuseppe gregory hannah hans harry
hassan heather helen henry hiroshi hugo ian ibrahim igor isabel ivan jack jacob james jamie jan jane janet jason javier
jean jeffrey jennifer jeremy jessica joao joe john jonathan jorge jose joseph joshua juan julia julie justin karen
kate katherine kathleen keith kelly kenji kenneth kevin kim kimberly kyle larry lars laura lauren lea leon li liam linda
lisa luca lucas lucia luis lukas manuel marco margaret maria marie mario mark marta martin mary matthew megan melissa
mia michael michelle miguel mike min mohamed mohammed monica muhammad nancy natalia nathan nicholas nicolas nicole nina
noah olga oliver olivia omar pablo pamela patricia patrick paul pedro peter pierre priya rachel rahul raj ravi raymond
rebecca richard robert roberto ronald rosa ruth ryan sam samantha samuel sandra sara sarah scott sean sergei sharon
shirley simon sophia sophie stefan stephanie stephen steve steven sunil susan tanya teresa thomas tiffany tim timothy
tina todd tom tyler wang wei william yan yuki zachary zhang zoe
"""
_GIVEN = frozenset(_GIVEN_NAMES.split())
_FIRST_NAME = re.compile(r"(?:(?:mr|mrs|ms|miss|dr|prof)\.? |[^,]+, ?)?([^ ._]*)")
_OF_PEOPLE_FROM = 0.2  # of a column's labels begin with a given name


def may_be_people(column: str, labels: Sequence[str]) -> list[bool]:
    """All the labels, if the column's name or enough of them say so. Otherwise those that read as a full name."""
    if _is_named_for_people(column):
        return [True] * len(labels)
    is_given = [bool((found := _FIRST_NAME.match(each.lower())) and found[1] in _GIVEN) for each in labels]
    are_all = sum(is_given) > max(_OF_PEOPLE_FROM * len(labels), 1)
    if column.lower().endswith("name") and not is_named_for_things(column):
        are_all |= sum(map(_is_full_name, labels)) > 0.8 * len(labels)
    return [are_all or (own and _is_full_name(each)) for each, own in zip(labels, is_given, strict=True)]


def _is_full_name(label: str) -> bool:
    words = label.split()
    return 2 <= len(words) <= 4 and all(each[0].isupper() for each in words)


@lru_cache(maxsize=4096)
def is_named_for_things(column: str) -> bool:
    return bool(_THINGS.search(" ".join(words_of(column))))


@lru_cache(maxsize=4096)
def _is_named_for_people(column: str) -> bool:
    spelt = " ".join(words_of(column))
    return not spelt.endswith("user agent") and bool(_PEOPLE.search(spelt) or _THEIR_DETAILS.search(spelt))
