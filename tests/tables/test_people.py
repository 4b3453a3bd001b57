import pytest

from kmedrift.tables.people import may_be_people

PLAIN = ["north", "south", "east", "west"]


@pytest.mark.parametrize(
    "column", ["agent", "CustomerName", "created_by", "username", "last_name", "customerid", "payer.name", "street_1"]
)
def test_a_column_that_is_named_for_people_shows_no_label(column):
    assert all(may_be_people(column, PLAIN))


@pytest.mark.parametrize("column", ["user_agent", "customer_segment", "account_type", "store_name", "lobby", "zip"])
def test_one_that_only_describes_them_does(column):
    assert not any(may_be_people(column, PLAIN))


@pytest.mark.parametrize(
    ("column", "labels"),
    [
        ("x", ["Maria Silva", "Xolani Dube", "JOHN SMITH", "Ngozi Eze"]),
        ("x", ["Silva, Maria", "Dube, Xolani", "Dr. John Smith"]),
        ("x", ["anna.berg", "xolani.dube", "peter.novak"]),
        ("name", ["Xolani Dube", "Ngozi Eze"]),
    ],
)
def test_labels_may_say_so_themselves(column, labels):
    assert all(may_be_people(column, labels))


def test_one_name_among_places_is_hidden_alone():
    assert may_be_people("country", ["United Kingdom", "New Zealand", "Maria Silva", "Jordan"]) == [
        False,
        False,
        True,
        False,
    ]
