"""Whether a column's labels stand for people: a few agents or customers fill it just as a category's levels do."""

from __future__ import annotations

import re
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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
_GIVEN = pa.array(_GIVEN_NAMES.split(), pa.large_string())
_TITLE_OR_SURNAME = r"^((mr|mrs|ms|miss|dr|prof)\.? |[^,]+, ?)"
_FULL_NAME = r"^\p{Lu}[\pL'.-]*,?( \p{Lu}[\pL'.-]*){1,3}$"
_OF_PEOPLE_FROM = 0.2  # of a column's labels begin with a given name


def may_be_people(column: str, labels: pa.LargeStringArray) -> np.ndarray:
    """All the labels, if the column's name or enough of them say so. Otherwise those that read as a full name."""
    by_name = _is_named_for_people(column)
    if by_name or not len(labels):
        return np.full(len(labels), by_name)
    names = pc.replace_substring_regex(pc.utf8_lower(labels), _TITLE_OR_SURNAME, "")
    is_given = pc.is_in(pc.replace_substring_regex(names, r"(?s)[ ._].*", ""), _GIVEN).to_numpy(zero_copy_only=False)
    is_bare = words_of(column)[-1:] == ["name"] and not is_named_for_things(column)
    if not (is_bare or is_given.any()):
        return is_given
    is_full = pc.match_substring_regex(labels, _FULL_NAME).to_numpy(zero_copy_only=False)
    are_all = is_given.sum() > max(_OF_PEOPLE_FROM * len(labels), 1) or (is_bare and is_full.mean() > 0.8)
    return are_all | (is_given & is_full)


def is_named_for_things(column: str) -> bool:
    return bool(_THINGS.search(" ".join(words_of(column))))


@lru_cache(maxsize=4096)
def _is_named_for_people(column: str) -> bool:
    spelt = " ".join(words_of(column))
    return not spelt.endswith("user agent") and bool(_PEOPLE.search(spelt) or _THEIR_DETAILS.search(spelt))
