"""CF units and calendars, against cftime and exact fractions."""

import subprocess
from fractions import Fraction

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("ignore:this date/calendar/year zero")
CALENDARS = [
    *["standard", "gregorian", "proleptic_gregorian", "julian"],
    *["noleap", "365_day", "all_leap", "366_day", "360_day"],
]


@pytest.fixture
def ask(build):
    def answers(rows):
        text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
        lines = subprocess.check_output([build / "ppipe-dates"], input=text, text=True).splitlines()
        assert len(lines) == len(rows)
        return [line.split("\t") for line in lines]

    return answers


def shown(date):
    clock = f" {date.hour:02}:{date.minute:02}:{date.second:02}.{date.microsecond:06}"
    return f"{date.year:04}-{date.month:02}-{date.day:02}" + clock.removesuffix(".000000").removesuffix(
        " 00:00:00"
    )


@pytest.mark.parametrize("calendar", CALENDARS)
def test_dates(ask, needs, calendar):
    cftime, rng = needs("cftime"), np.random.default_rng(0)
    for units, values in {
        "days since 1582-1-1": np.arange(-400, 800),
        "days since 1-1-1": np.r_[-1500:1500, rng.integers(-(10**6), 10**7, 2000)],
        "days since 1900-02-28 06:00": rng.integers(-(2**24), 2**24, 1000) / 256,
        "microseconds since 2000-02-28 23:59:59.5": rng.integers(-(10**17), 10**17, 500),
    }.items():
        dates = cftime.num2date(values, units, calendar)
        got = ask([(units, calendar, value, units) for value in values])
        assert [row[:2] for row in got] == [[shown(date), str(date.dayofyr)] for date in dates]
        back = ask([(f"days since {shown(date)}", calendar, 0, units) for date in dates])
        assert [float.fromhex(row[2]) for row in back] == [float(value) for value in values]


@pytest.mark.parametrize(
    ("units", "plainly"),
    [
        ("days since 1850-1-1", "days since 1850-01-01"),
        ("hours since 1-1-1 0:0:0.0", "hours since 0001-01-01"),
        ("seconds since 1970-01-01T00:00:00Z", "seconds since 1970-01-01"),
        ("seconds since 1992-10-8 15:15:42.5 -6:00", "seconds since 1992-10-08 21:15:42.5"),
        ("minutes since 2000-01-01T00:00:00+05:30", "minutes since 1999-12-31 18:30"),
        ("min since 2000-01-01 00:00 +0530", "minutes since 1999-12-31 18:30"),
        ("sec since 2010-03-04 00:00:00 0:00", "seconds since 2010-03-04"),
        (" Day  since  1900-01-01  12:00:00 UTC ", "days since 1900-01-01 12:00"),
        ("h since 2001-02-03 4", "hours since 2001-02-03 04:00"),
        ("hrs since 20010203T040506", "hours since 2001-02-03 04:05:06"),
        ("d since 1850", "days since 1850-01-01"),
        ("s since 1850-7", "seconds since 1850-07-01"),
        ("ms since -4712-01-01", "milliseconds since -4712-01-01"),
    ],
)
def test_spellings(ask, needs, units, plainly):
    date = needs("cftime").num2date(100_003, plainly)
    assert ask([(units, "", 100_003, plainly)])[0][0] == shown(date)


def test_months_in_the_360_day_calendar(ask, needs):
    date = needs("cftime").num2date(14.5, "months since 1960-01-01", "360_day")
    row = ask([("months since 1960-01-01", "360_DAY", 14.5, "years since 1960-01-01")])[0]
    assert (row[0], float.fromhex(row[2])) == (shown(date), 14.5 / 12)


@pytest.mark.parametrize(
    ("units", "calendar", "words"),
    [
        ("months since 2000-1-1", "noleap", "months have no fixed length in the noleap calendar"),
        ("years since 2000-1-1", "", "years have no fixed length"),
        ("days since 1582-10-10", "standard", "has no date 1582-10-10"),
        ("days since 0000-01-01", "julian", "has no date 0-01-01"),
        ("days since 2000-02-29", "365_day", "has no date"),
        ("days since 2000-01-31", "360_day", "has no date"),
        ("days since 2000-01-01 25:00", "", "is not a date"),
        ("days since 2000-01-01 00:00 EST", "", "is not a date"),
        ("days since launch", "", "is not a date"),
        ("metres since 2000-1-1", "", "not a unit of time"),
        ("days", "", "does not have the form"),
        ("days since 2000-1-1", "lunar", 'the calendar "lunar"'),
    ],
)
def test_refusals(ask, units, calendar, words):
    assert words in ask([(units, calendar, 0, units)])[0][0]


def test_other_units_round_once(ask):
    rng = np.random.default_rng(1)
    lengths = {"ns": 1, "ms": 10**6, "seconds": 10**9, "hours": 3600 * 10**9, "days": 86400 * 10**9}
    values = [
        *map(int, rng.integers(-(2**63), 2**63, 1000) >> rng.integers(0, 63, 1000)),
        *map(float, rng.normal(0, 1000, 1000)),
        *map(float, np.ldexp(rng.normal(size=1000), rng.integers(-1074, 960, 1000))),
        *[0, 2**64 - 1, 2**53 + 1, 2**53 + 3, 5e-324, 6e-323, -24.0] * 100,
    ]
    rows, expected = [], []
    for value in values:
        (one, other), day = rng.choice(list(lengths), 2), int(rng.choice([1, 1, 2, 31]))
        rows.append((f"{one} since 2000-1-{day}", "noleap", repr(value), f"{other} since 2000-1-1"))
        expected.append(
            float((Fraction(value) * lengths[one] + (day - 1) * lengths["days"]) / lengths[other])
        )
    assert [float.fromhex(row[2]) for row in ask(rows)] == expected
