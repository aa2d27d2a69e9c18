import numpy as np
import pandas as pd
import pytest

import lrejax
from lrejax.telemetry.quality import assess
from lrejax.telemetry.reading import find_logs


@pytest.mark.parametrize(
    ("log", "channels", "name", "unit", "samples", "start", "end"),
    [
        ("uhoubolt/ecu_export.csv", 5, "chamber_pressure", "", 15_708, 0, 314.14),
        ("uvic-hybrid/failed-firing.csv", 11, "L_THRUST", "N", 6503, 2650.565524, 2664.750438),
        ("uvic-hybrid/injector-test.csv.gz", 11, "P_INJECTOR", "", 19_591, 0, 414.896468),
        ("aarhus-hybrid/Burn2_crop.mat", 10, "Danfoss front", "Amps", 240_000, 0, 11.99995),
        ("marotta-valve/good-1.csv", 1, "current", "", 1000, 0, 999),
        ("formats/cold-flow.csv.gz", 8, "PT_Tank", "", 46_000, 0, 45.999),
        ("formats/thermocouples.tdms", 2, "tc-ox-201", "", 72_730, 0, 72.729),
        ("formats/short.lvm", 2, "Response (Trigger)", "m/s^2", 10, 0, 9 / 25_600),
        ("formats/multi_time_column.lvm", 2, "Acceleration", "g", 3, 0, 2 / 51_200),
        ("formats/with_empty_fields.lvm", 3, "Dev0/Ai0 1", "", 7, 0, 0.006),
    ],
)
def test_real_logs_read_without_a_map(data, log, channels, name, unit, samples, start, end):
    run = lrejax.read(data / log)
    assert (len(run.channels), run[name].unit, len(run[name].time)) == (channels, unit, samples)
    assert run[name].time[[0, -1]] == pytest.approx([start, end])


@pytest.mark.parametrize(
    ("folder", "channels"),
    [("purpl-waterflow", 8), ("skab/valve1", 10), ("skab/other", 10), ("lam-etch/faulty", 20)],
)
def test_every_log_of_a_campaign_reads(data, folder, channels):
    for log in find_logs([data / folder]):
        run, table = lrejax.read(log), pd.read_csv(log, sep=None, engine="python")
        stamps = (
            table.iloc[:, 0]
            if "lam" in folder
            else pd.to_datetime(table.iloc[:, 0]).map(pd.Timestamp.timestamp)
        )
        time = next(iter(run.channels.values())).time
        assert list(run.channels) == list(table.columns[1 : channels + 1])
        assert len(time) >= len(table) - 1
        assert np.diff(time).min() > 0
        assert np.ptp(time) == pytest.approx(np.ptp(stamps), abs=2)


@pytest.mark.parametrize(
    ("log", "faults"),
    [
        ("uhoubolt/ecu_export.csv", set()),
        ("uvic-hybrid/failed-firing.csv", {("dead", "T_POST_COMB"), ("below_vacuum", "P_COMB_CHMBR")}),
        (
            "aarhus-hybrid/Burn2_crop.mat",
            {("dead", "Danfoss inject 2"), ("clipped", "ForceLink"), ("zero_shift", "ForceLink")},
        ),
    ],
)
def test_faults_in_real_logs(data, log, faults):
    warnings = [found for found in assess(lrejax.read(data / log)) if found.severity != "info"]
    assert {(found.kind, *found.channels) for found in warnings} == faults
