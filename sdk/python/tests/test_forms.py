"""Decimals, dates, UUIDs and enums: on the card, and after an operator's edit."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntFlag, StrEnum
from http import HTTPStatus
from typing import Any, Literal
from uuid import UUID

import pytest

from support.callers import FREE
from twokey import Denied, InvalidCall, Settings, guard

BERLIN = timezone(timedelta(hours=1), "Berlin")
ID = "0b9e8c6a-1f4d-4c55-9a53-2f6f3c1d7e10"


class Way(StrEnum):
    CARD = "card"
    CASH = "cash"


class Rate(Enum):
    LOW = Decimal("0.07")
    ODD = object()


class Rights(IntFlag):
    READ = 1
    WRITE = 2


class Money(Decimal):
    currency = "EUR"


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (Decimal("19.90"), "19.90"),
        (Decimal("1E+3"), "1000"),
        (Decimal("-1E-7"), "-0.0000001"),
        (Decimal("0.1234567890123456789012345678901234567890"), "0.1234567890123456789012345678901234567890"),
        (date(2030, 1, 2), "2030-01-02"),
        (datetime(2030, 1, 2, 9, 30, 0, 5, BERLIN), "2030-01-02T09:30:00.000005+01:00"),
        (UUID(ID), ID),
        (Way.CARD, "card"),
        (HTTPStatus.OK, 200),
        (Rate.LOW, "0.07"),
    ],
    ids=repr,
)
def test_the_card_has_the_exact_form_and_the_function_the_value(agent, value, shown):
    assert guard(tool="lookup")(lambda given: given["in"][0])({"in": [value]}) is value
    assert agent.request("executed")["call"]["arguments"] == {"given": {"in": [shown]}}


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (Decimal("NaN"), "is NaN"),
        (Decimal("sNaN"), "is sNaN"),
        (Decimal("-Infinity"), "is -Infinity"),
        (Decimal("1E+999999999"), "is too large"),
        (Money(5), "is of type Money"),
        (datetime(2030, 1, 2), "is a datetime without a time zone"),
        (time(9), "is of type time"),
        (Rights.READ, "is a Flag"),
        (Rights.READ | Rights.WRITE, "is a Flag"),
        (Rate.ODD, "is of type object"),
        ({Way.CARD: 1}, "has a key that is not a string"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_value_without_one_exact_form_is_refused(agent, ran, value, cause):
    with pytest.raises(InvalidCall, match=rf"arguments\.value {cause}"):
        guard(tool="lookup")(lambda value: ran.append(value))(value)
    assert (ran, agent.requests()) == ([], [])


def test_a_budget_can_add_up_decimals(admin):
    agent = admin.agent({"pay": FREE | {"budget": {"max": 30, "window_seconds": 3600, "sum": "double(args.amount)"}}})
    pay = guard(tool="pay", settings=Settings(url=agent.server.url, key=agent.key, unattended=True))(lambda amount: 1)
    pay(Decimal("19.90"))
    pay(Decimal("10.10"))
    with pytest.raises(Denied):
        pay(Decimal("0.01"))


ASKED = {
    "amount": Decimal("19.90"),
    "on": date(2030, 1, 2),
    "at": [datetime(2030, 1, 2, tzinfo=BERLIN)],
    "order": None,
    "way": Way.CARD,
    "only": Way.CARD,
    "either": Decimal(1),
    "extra": {"fee": Decimal("0.50"), "tips": [Decimal(1)], "note": "1"},
    "bare": Decimal(1),
}


@pytest.fixture
def edit(agent, admin, background, ran):
    @guard(accepts_edits=True)
    def pay(
        amount: Decimal,
        on: date,
        at: list[datetime],
        order: UUID | None,
        way: Way,
        only: Literal[Way.CARD],
        either: str | Decimal,
        extra: dict[str, Any],
        bare,
    ):
        ran.append({name: value for name, value in locals().items() if name in ASKED})

    def edit(changes):
        result = background(pay, **ASKED)
        request = agent.request()
        admin.approve(request, arguments=request["call"]["arguments"] | changes)
        return result.result(60)

    return edit


def test_after_an_edit_the_function_gets_the_types_that_it_expects(edit, ran):
    edit(
        {
            "amount": "5.00",
            "on": "2030-02-03",
            "at": ["2030-01-02T00:00:00+01:00", "2030-03-04T05:06:07Z"],
            "order": ID,
            "way": "cash",
            "either": "2",
            "extra": {"fee": "0.50", "tips": ["2", "3.5"], "note": "2"},
            "bare": "2.50",
        }
    )
    expected = ASKED | {
        "amount": Decimal("5.00"),
        "on": date(2030, 2, 3),
        "at": [*ASKED["at"], datetime(2030, 3, 4, 5, 6, 7, tzinfo=UTC)],
        "order": UUID(ID),
        "way": Way.CASH,
        "either": Decimal(2),
        "extra": {"fee": Decimal("0.50"), "tips": [Decimal(2), Decimal("3.5")], "note": "2"},
        "bare": Decimal("2.50"),
    }
    # As text, since `Way.CASH == "cash"` and `Decimal("5.00") == 5`.
    assert [sorted(map(repr, each.pop("extra").items())) for each in ran] == [
        sorted(map(repr, expected.pop("extra").items()))
    ]
    assert {name: repr(value) for name, value in ran[0].items()} == {n: repr(value) for n, value in expected.items()}


@pytest.mark.parametrize(
    "change",
    [
        {"amount": 5.1},
        {"amount": "NaN"},
        {"amount": "1e3"},
        {"amount": "1_000"},
        {"amount": None},
        {"on": "20300203"},
        {"on": "2030-02-30"},
        {"at": ["2030-03-04T05:06:07"]},
        {"at": ["2030-03-04T05:06:07.1234567+00:00"]},
        {"order": ID.replace("-", "")},
        {"way": "CASH"},
        {"only": "cash"},
        {"extra": {"fee": "free"}},
        {"bare": 2.5},
    ],
    ids=str,
)
def test_an_edit_that_is_not_in_the_exact_form_is_not_consumed(edit, ran, agent, change):
    with pytest.raises(InvalidCall, match=rf"cannot be run \({min(change)} does not fit"):
        edit(change)
    assert (ran, agent.states()) == ([], ["cancelled"])
