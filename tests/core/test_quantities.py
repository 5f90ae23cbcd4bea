from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fourstate.core.quantities import exit_codes, interval, moment, seconds


@pytest.mark.parametrize(
    ("typed", "expected"), [("90", 90), ("30m", 1800), ("1h 30min", 5400), ("250ms", 0.25), (timedelta(days=1), 86400)]
)
def test_durations(typed, expected):
    assert seconds(typed) == expected


@pytest.mark.parametrize(("typed", "expected"), [("50/min", 1.2), ("2/s", 0.5), ("100/5h", 180)])
def test_rates(typed, expected):
    assert interval(typed) == expected


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("07:00", "2027-03-02 07:00"),
        ("11:30pm", "2027-03-01 23:30"),
        ("12am", "2027-03-02 00:00"),
        ("2027-01-05 06:00",) * 2,
    ],
)
def test_a_clock_time_is_its_next_occurrence(typed, expected):
    assert datetime.fromtimestamp(moment(typed, datetime(2027, 3, 1, 22).timestamp())) == datetime.fromisoformat(
        expected
    )


@pytest.mark.parametrize(
    ("parse", "typed"),
    [(seconds, "0"), (seconds, "5 moons"), (interval, "50"), (interval, "0/s"), (moment, "25:00"), (moment, "7")],
)
def test_nonsense_is_refused(parse, typed):
    with pytest.raises(ValueError, match="give a"):
        parse(typed)


@given(st.text("0123456789.:/-, smhapin", max_size=12))
def test_any_text_gives_a_number_or_advice(text):
    for parse in (seconds, interval, moment, lambda typed: min(exit_codes([typed]))):
        try:
            assert isinstance(parse(text), int | float)
        except ValueError as refusal:
            assert str(refusal).startswith("give ")
