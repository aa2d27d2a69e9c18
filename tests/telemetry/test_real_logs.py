import numpy as np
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
    ("folder", "channels", "step"),
    [
        ("purpl-waterflow", 8, 1 / 30),
        ("skab/valve1", 10, 1),
        ("skab/other", 10, 1),
        ("lam-etch/faulty", 20, 1.02),
    ],
)
def test_every_log_of_a_campaign_reads(data, folder, channels, step):
    for log in find_logs([data / folder]):
        run = lrejax.read(log)
        steps = np.diff(next(iter(run.channels.values())).time)
        assert (len(run.channels), steps.min() > 0) == (channels, True)
        assert np.median(steps) == pytest.approx(step, rel=0.3)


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
