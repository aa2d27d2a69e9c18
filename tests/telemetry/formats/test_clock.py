import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lrejax import InputError


def table(title, stamps):
    return f"{title};p\n" + "".join(f"{stamp};{row}.5\n" for row, stamp in enumerate(stamps))


@pytest.mark.parametrize(
    ("title", "stamps"),
    [
        ("Time (ms)", [0, 500, 1000]),
        ("time_us", [0, 500_000, 1_000_000]),
        ("millis", [0, 500, 1000]),
        ("T", [0, 0.5, 1]),
        ("idx", [0.0, 0.5, 1.0]),
        ("timestamp", [1_700_000_000_000, 1_700_000_000_500, 1_700_000_001_000]),
        ("timestamp", [45365 + k / 172_800 for k in range(3)]),
        ("when", ["2024-03-31T01:59:59.5+01:00", "2024-03-31T03:00:00+02:00", "2024-03-31T01:00:00.5Z"]),
        ("when", ["12/31/2024 11:59:59.5 PM", "1/1/2025 12:00:00 AM", "1/1/2025 12:00:00.5 AM"]),
        ("when", ["01.02.2024 23:59:59,5", "02.02.2024 00:00:00,0", "02.02.2024 00:00:00,5"]),
        ("when", ["01/02/2024 10:00:00", "01/02/2024 10:00:00.5", "01/02/2024 10:00:01"]),
        ("when", ["3 Feb 2024 10:00:00", "3 Feb 2024 10:00:00.5", "3 Feb 2024 10:00:01"]),
        ("when", ["23:59:59.5", "00:00:00.0", "00:00:00.5"]),
        ("when", ["59:59.5", "00:00.0", "00:00.5"]),
        ("when", [f"Mon Jan  1 10:00:{second} 2024" for second in ("00", "00.5", "01")]),
        ("when", ["20240101T100000", "20240101T100000.5", "20240101T100001"]),
        ("Date;Time", ["2024-02-01;23:59:59.5", "2024-02-02;00:00:00", "2024-02-02;00:00:00.5"]),
        ("sample;time", ["1;0", "2;0.5", "3;1"]),
    ],
)
def test_spellings_of_time(read_text, title, stamps):
    run = read_text(table(title, stamps))
    assert list(run.channels) == ["p"]
    assert run.timed
    assert_allclose(run["p"].time, [0, 0.5, 1], atol=2e-6)


def test_epoch_times_are_exact_to_the_millisecond(read_text):
    run = read_text(table("time", [1.7e9 + k / 1000 for k in range(3000)]))
    assert_array_equal(run["p"].time, np.arange(3000) / 1000)


def test_an_order_of_day_and_month_that_matters_is_asked_for(read_text):
    text = table("when", ["01/02/2024 23:59:59", "02/02/2024 00:00:00"])
    with pytest.raises(InputError, match="day_first"):
        read_text(text)
    assert read_text(text, "[time]\nday_first = true")["p"].time[1] == 1


def test_a_temperature_called_t_is_no_clock(read_text):
    run = read_text("T,p\n20.1,1\n20.4,2\n20.2,3\n20.3,4\n")
    assert (list(run.channels), run.timed) == (["T", "p"], False)


def test_dates_tell_the_unit_of_a_bare_time_column(read_text):
    run = read_text(table("date;time", [f"2024-01-01 10:00:0{k // 2};{500 * k}" for k in range(12)]))
    assert run["p"].time[1] == 0.5


def test_the_map_names_the_clock(read_text):
    text = table("a", [0, 7, 8])
    assert read_text(text, '[time]\ncolumn = "A"\nunit = "ms"\noffset = 2')["p"].time[1] == 2.007
    assert read_text(text, '[time]\nrate = "2 kHz"')["p"].time[1] == 0.0005
    stamps = ["2024y01-100000", "2024y01-100002"]
    assert read_text(table("a", stamps), '[time]\ncolumn = "a"\nformat = "%Yy%j-%H%M%S"')["p"].time[1] == 2


def test_a_rate_above_the_header_times_the_rows(read_text):
    assert read_text("Sample rate: 2 kHz\na,b\n1,5\n3,4\n2,6\n")["a"].time[1] == 0.0005


def test_whole_second_stamps_are_spread(read_text):
    true = 3.7 + np.arange(45) / 10
    run = read_text(table("Timestamp", [f"2025-01-01 10:00:0{int(t + 1e-9)}" for t in true]))
    assert_allclose(run["p"].time, true - true[0], atol=1e-9)


@pytest.mark.parametrize(
    ("changes", "order"),
    [
        ({20: 21, 21: 20}, [*range(20), 21, 20, *range(22, 60)]),
        ({30: 0}, range(60)),
        ({30: 9000}, range(60)),
        ({row: row - 40 for row in range(40, 60)}, range(60)),
        ({59: 0}, range(59)),
    ],
    ids=["swap", "glitch back", "glitch ahead", "restart", "last row"],
)
def test_time_running_backward_is_mended_and_reported(read_text, changes, order):
    run = read_text(table("time [s]", [changes.get(row, row) for row in range(60)]))
    assert_array_equal(run["p"].values - 0.5, order)
    assert_array_equal(run["p"].time, range(len(order)))
    assert [note.kind for note in run.notes] == ["time_backward"]


@pytest.mark.parametrize("header", ["time,channel,value\n", "Time,Messstelle,Wert\n", ""])
@pytest.mark.parametrize("by_channel", [False, True])
def test_a_long_table_gives_each_channel_its_own_times(read_text, header, by_channel):
    samples = [(k / 10, "pc", k) for k in range(20)] + [(k / 5, "thrust", -k) for k in range(10)]
    text = header + "".join(
        f"{t},{name},{v}\n" for t, name, v in (samples if by_channel else sorted(samples))
    )
    run = read_text(text, None if header else '[file]\nnames = ["time", "channel", "value"]')
    assert_array_equal(run["pc"].values, range(20))
    assert_array_equal(run["thrust"].time, np.arange(10) / 5)
    assert not run.notes


def test_a_column_of_phases_does_not_make_a_long_table(read_text):
    run = read_text(
        "time,phase,pc\n" + "".join(f"{k},{'idle' if k < 5 else 'burn'},{k}\n" for k in range(10))
    )
    assert list(run.channels) == ["pc"]


def test_channels_at_different_rates(read_text):
    run = read_text("time,fast,slow\n" + "".join(f"{k},{k},{'' if k % 5 else k}\n" for k in range(20)))
    assert_array_equal(run["slow"].time, [0, 5, 10, 15])
    run = read_text("time [s],fast,time [s],slow\n0,1,0,5\n1,2,2,6\n2,3,,\n3,4\n4,5\n")
    assert_array_equal(run["fast"].time, range(5))
    assert_array_equal(run["slow"].time, [0, 2])
    assert not run.notes


def test_a_rising_temperature_is_not_taken_for_a_second_clock(read_text):
    assert list(read_text("time,T1,t\n" + "".join(f"{k},{20 + k},{k % 3}\n" for k in range(9))).channels) == [
        "T1",
        "t",
    ]


def test_a_counter_of_microseconds_is_not_silently_an_epoch(read_text):
    log = table("time", [1_200_000_000 + 2000 * row for row in range(20)])
    assert [note.kind for note in read_text(log).notes] == ["time_unit"]
    assert np.ptp(read_text(log, '[time]\nunit = "us"')["p"].time) == pytest.approx(0.038)
    assert not read_text(table("time", [1_700_000_000 + 10 * row for row in range(20)])).notes


def test_the_offset_holds_for_a_channel_with_its_own_rate(read_text):
    run = read_text("p,q\n1.5,2\n2.5,7\n0.5,3\n", "[time]\nrate = 1\noffset = 5\n[channels.p]\nrate = 10")
    assert_allclose(run["p"].time, [5, 5.1, 5.2])
    assert_allclose(run["q"].time, [5, 6, 7])


@pytest.mark.parametrize(
    ("start", "step", "places"),
    [
        (0.5243056, 0.01, 7),
        (0.5243056, 0.001, 7),
        (0.5243056, 1, 9),
        (0.5243056, 60, 9),
        (0.5243056, 0.0937, 12),
        (0.0, 0.1, 15),
        (0.99995, 0.02, 9),
        (45321.5243, 0.01, 5),
        (45321.5243, 0.1, 4),
        (45321.5243, 10, 4),
        (45321.5243, 60, 10),
    ],
)
def test_unformatted_days(read_text, start, step, places):
    true = step * np.arange(600)
    days = start + true / 86_400
    run = read_text(table("Time", (days % 1 if start < 1 else days).round(places)))
    assert_allclose(run["p"].time, true, atol=1e-5)
    assert not run.notes


def test_a_row_with_no_stamp_keeps_its_place_among_days(read_text):
    stamps = ["" if row == 1 else f"{0.5243056 + row / 8_640_000:.7f}" for row in range(120)]
    assert_allclose(read_text(table("Time", stamps))["p"].time, np.delete(np.arange(120), 1) / 100)


def test_a_gap_in_unformatted_days_stays(read_text):
    true = np.delete(np.arange(600) / 10, slice(200, 300))
    run = read_text(table("Date;Time", [f"45321;{0.5243056 + t / 86_400:.9f}" for t in true]))
    assert list(run.channels) == ["p"]
    assert_allclose(run["p"].time, true, atol=1e-4)


@pytest.mark.parametrize("start", [0, 0.5243, 45_321.5])
@pytest.mark.parametrize("rate", [10, 100, 1000, 1612.9, 2048, 25_600, 44_100, 50_000, 51_200, 1e5, 1e6])
def test_seconds_are_not_taken_for_days(read_text, start, rate):
    stamps = (start + np.arange(300) / rate).round(8)
    assert_array_equal(read_text(table("time", stamps))["p"].time, stamps)


def test_days_that_cannot_be_told_name_the_remedy(read_text):
    text = table("time", (0.5243056 + 0.73 * np.arange(300) / 86_400).round(10))
    with pytest.raises(InputError, match='unit = "day" or "s"'):
        read_text(text)
    assert read_text(text, '[time]\nunit = "day"')["p"].time[100] == pytest.approx(73, abs=1e-4)
    assert read_text(text, '[time]\nunit = "s"')["p"].time[0] == 0.5243056
    with pytest.raises(InputError, match="more decimals"):
        read_text(table("time", [45321.5243] * 50 + [45321.5244] * 50))
    assert [note.kind for note in read_text(table("time", np.arange(300) / 1440)).notes] == ["time_unit"]


@pytest.mark.parametrize(
    ("header", "own"),
    [("time,gps_height,gps_time", ["gps_height"]), ("time,tank,T_tank", ["tank", "T_tank"])],
)
def test_a_namesake_does_not_take_a_channel_off_the_tables_clock(read_text, header, own):
    run = read_text(header + "\n" + "".join(f"{k},{k % 3},{290 + k / 2}\n" for k in range(20)))
    assert list(run.channels) == own
    assert_array_equal(run[own[0]].time, range(20))


def test_a_warming_namesake_stays_a_channel(read_text):
    rows = "".join(f"{k % 3},{300 - 20 * 0.99**k:.4f},{k}\n" for k in range(30))
    assert list(read_text("ox,ox_t,time\n" + rows).channels) == ["ox", "ox_t"]
    assert list(read_text("p1,T1,row\n" + rows, "[time]\nrate = 10").channels) == ["p1", "T1"]


def firing(stamps, lit, title="time"):
    thrust = 500 * lit + np.random.default_rng(0).normal(size=len(lit))
    return f"{title},thrust\n" + "".join(f"{t},{f:.2f}\n" for t, f in zip(stamps, thrust, strict=True))


def test_a_clock_with_no_unit_is_right_or_in_doubt(read_text):
    generator, doubted = np.random.default_rng(0), 0
    for _ in range(200):
        rate, burn = (
            generator.choice([5, 10, 20, 80, 100, 200, 500, 1000]),
            10 ** generator.uniform(-0.2, 1.3),
        )
        rows = int(min(rate * burn * generator.uniform(1.5, 8), 6000)) + 40
        burn = min(burn, 0.6 * rows / rate)
        jitter = generator.choice([0, 0.2]) * generator.uniform(-1, 1, rows)
        time = generator.choice([0, 37.0, 5000.0]) + (1 + np.arange(rows) + jitter) / rate
        scale, places = [(1, 6), (1e3, 0), (1e3, 3), (1e6, 0), (1e9, 0)][generator.integers(5)]
        lit = np.abs(time - time.mean()) < burn / 2
        run = read_text(firing((scale * time).round(places), lit, generator.choice(["time", "t", "a"])))
        assert not run.timed or np.ptp(run["thrust"].time) == pytest.approx(np.ptp(time), rel=0.01)
        doubted += not run.timed
    assert doubted <= 14


@pytest.mark.parametrize(
    ("title", "scale", "rate"),
    [("time", 60, 10), ("time", 60, 100), ("time", 3600, 10), ("Time_min", 60, 10), ("time h", 3600, 10)],
)
def test_minutes_and_hours_are_not_taken_for_seconds(read_text, title, scale, rate):
    seconds = np.arange(15 * rate) / rate
    run = read_text(firing(seconds / scale, (seconds > 5) & (seconds < 10), title))
    if run.timed:
        assert_allclose(next(iter(run.channels.values())).time, seconds, atol=1e-3)
    else:
        assert title == "time" and run.doubts[0].kind == "time_unit"


def test_a_doubt_keeps_the_columns_numbers_and_its_remedy_settles_it(read_text):
    stamps = 1000 * np.arange(300)
    text = firing(stamps, (stamps > 100_000) & (stamps < 200_000))
    run = read_text(text)
    (doubt,) = run.doubts
    assert (run.timed, set(doubt.candidates), run["thrust"].time[1]) == (False, {"ms", "us"}, 1000)
    assert read_text(text, doubt.remedy).timed


def test_a_title_that_the_values_belie_is_doubted(read_text):
    time = np.cumsum(np.random.default_rng(0).integers(11, 14, 1000))
    lit = (time > 3000) & (time < 7000)
    assert read_text(firing(time, lit, "Time (s)")).doubts[0].candidates == ("ms", "s")
    assert read_text(firing(time / 1000, lit, "Time (ms)")).doubts[0].candidates == ("s", "ms")
    assert read_text(firing(time, lit, "Time (s)"), '[time]\nunit = "s"').timed


def test_a_packets_rows_are_spread_up_to_the_next(read_text):
    rows = np.arange(1000)
    run = read_text(table("time [s]", (rows // 8 * 0.08 + rows % 8 * 4e-5).round(4)))
    assert_allclose(run["p"].time, rows / 100, atol=1e-9)


@pytest.mark.parametrize(
    "stamps",
    [
        np.r_[np.arange(100.0), 100 + np.arange(3000) / 1000, 104 + np.arange(100.0)],
        (np.arange(1500) // 100 * 60 + np.arange(1500) % 100 / 100),
    ],
    ids=["fast in the burn", "appended recordings"],
)
def test_true_stamps_are_not_spread(read_text, stamps):
    assert_allclose(read_text(table("time", stamps))["p"].time, stamps)


def test_garbled_stamps_in_a_row_do_not_move_later_times(read_text):
    stamps = 12_000 + 10 * np.arange(100)
    run = read_text(table("millis", np.where(np.isin(np.arange(100), [40, 41]), stamps % 1000, stamps)))
    assert_allclose(run["p"].time, stamps / 1000)


def test_a_running_integral_is_no_clock(read_text):
    thrust = 100.0 * (np.abs(np.arange(300) - 150) < 60) + np.random.default_rng(0).uniform(0, 1, 300)
    run = read_text("".join(f"{f:.2f},{i:.2f}\n" for f, i in zip(thrust, np.cumsum(thrust), strict=True)))
    assert (run.timed, len(run.channels)) == (False, 2)


def test_of_appended_recordings_the_eventful_one_keeps_its_times(read_text):
    rows = [(row % 50, 90 * (110 <= row < 120) + row % 2) for row in range(150)]
    force = read_text("time [s],force\n" + "".join(f"{time},{value}\n" for time, value in rows))["force"]
    assert_array_equal(force.time, range(-100, 50))


def test_a_unit_that_was_inferred_is_noted(read_text):
    (found,) = read_text(table("time", range(0, 5000, 10))).notes
    assert (found.kind, found.severity) == ("time_unit", "info") and "as ms" in found.message
