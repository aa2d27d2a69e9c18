import datetime

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import xarray as xr
from nptdms import ChannelObject, TdmsWriter
from numpy.testing import assert_allclose, assert_array_equal

import lrejax
from lrejax import ChannelMap, InputError
from lrejax.telemetry.reading import find_logs

TIME = np.arange(50) / 100
PC, THRUST = np.sin(9 * TIME), np.cos(9 * TIME)


def hdf5(fill):
    def write(path):
        with h5py.File(path, "w") as file:
            fill(file)

    return write


def put(group, name, values, **attributes):
    group.create_dataset(name, data=values).attrs.update(attributes)


def flat(file):
    put(file, "time", TIME * 1000, units="ms")
    put(file, "sensors/pc", PC, units=np.bytes_("bar"))
    put(file, "sensors/thrust", THRUST)
    put(file, "calibration", [1.0, 2.0, 0.5])


def group_for_each_channel(file):
    for name, values in (("pc", PC), ("thrust", THRUST)):
        put(file, f"channels/{name}/time", TIME)
        put(file, f"channels/{name}/data", values)
        file[f"channels/{name}"].attrs["unit"] = "bar"


def matrix(file):
    file.attrs["sample_rate"] = 100
    file["columns"] = ["pc [bar]", "thrust"]
    put(file, "data", np.c_[PC, THRUST])


def records(file):
    put(file, "log", np.rec.fromarrays([TIME, PC, THRUST], names=["t", "pc (bar)", "thrust"]))


def mat(variables):
    return lambda path: scipy.io.savemat(path, variables)


def dataset():
    time = np.datetime64("2024-01-01") + np.arange(50) * np.timedelta64(10, "ms")
    return xr.Dataset({"pc": ("time", PC, {"units": "bar"}), "thrust": ("time", THRUST)}, {"time": time})


def frame():
    return dataset().to_pandas().rename(columns={"pc": "pc [bar]"})


def struct(name, values):
    return {"Data": values, "Property": {"wf_increment": 0.01, "NI_ChannelName": name, "unit_string": "bar"}}


SIGNALS = np.array([(PC, "pc [bar]"), (THRUST, "thrust")], [("values", object), ("label", object)])
WRITERS = {
    "flat.h5": hdf5(flat),
    "groups.h5": hdf5(group_for_each_channel),
    "matrix.hdf5": hdf5(matrix),
    "records.h5": hdf5(records),
    "structs.mat": mat({"A": struct("pc", PC), "B": struct("thrust", THRUST)}),
    "rate.mat": mat({"Fs": 100, "pc": {"values": PC[:, None], "units": "bar"}, "thrust": THRUST}),
    "simulink.mat": mat({"out": {"time": TIME, "signals": SIGNALS}}),
    "log.nc": lambda path: dataset().to_netcdf(path, engine="h5netcdf"),
    "classic.nc": lambda path: dataset().to_netcdf(path, engine="scipy"),
    "log.parquet": lambda path: frame().to_parquet(path),
    "log.xlsx": lambda path: frame().to_excel(path, startrow=2, startcol=1),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_run(tmp_path, name):
    WRITERS[name](tmp_path / name)
    run = lrejax.read(tmp_path / name)
    assert (sorted(run.channels), run["pc"].unit, run.timed) == (["pc", "thrust"], "bar", True)
    assert run["pc"].time is run["thrust"].time
    assert_allclose(run["pc"].time, TIME, atol=1e-12)
    assert_allclose(run["thrust"].values, THRUST, rtol=1e-14)


@pytest.mark.parametrize("name", ["flat.h5", "structs.mat", "log.nc", "log.parquet", "log.xlsx"])
def test_half_a_file_is_called_damaged(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 5])
    with pytest.raises(InputError, match="damaged, cut short"):
        lrejax.read(path)


def test_a_workbook_with_two_logs_asks_which(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on test", 12])
    for title in ("Run 1", "Run 2"):
        sheet = book.create_sheet(title)
        for row in [["time", "pc"], *([datetime.time(10, 0, k), k + int(title[-1])] for k in range(4))]:
            sheet.append(row)
        book.save(tmp_path / f"{title}.xlsx")
    assert lrejax.read(tmp_path / "Run 1.xlsx")["pc"].time[3] == 3
    with pytest.raises(InputError, match=r"Run 1, Run 2\. Set sheet"):
        lrejax.read(tmp_path / "Run 2.xlsx")
    assert lrejax.read(tmp_path / "Run 2.xlsx", ChannelMap(file={"sheet": "run 2"}))["pc"].values[0] == 2


def test_parquet_with_nulls_flags_and_a_long_layout(tmp_path):
    wide = {"time": [0, 1, 2], "n": pd.array([1, None, 0], "Int8"), "open": pd.array([True, None, False])}
    pd.DataFrame(wide).to_parquet(tmp_path / "wide.parquet")
    assert_array_equal(lrejax.read(tmp_path / "wide.parquet")["open"].values, [1, np.nan, 0])
    long = frame().melt(var_name="sensor", ignore_index=False).astype({"sensor": "category"})
    long.to_parquet(tmp_path / "long.parquet")
    assert_array_equal(lrejax.read(tmp_path / "long.parquet")["thrust"].values, THRUST)


def waveform(name, start, step, values):
    start_time = np.datetime64("2024-01-01T10:00:00") + np.timedelta64(start, "s")
    return ChannelObject("DAQ", name, values, {"wf_start_time": start_time, "wf_increment": step})


def test_tdms_channels_that_start_apart_line_up(tmp_path):
    early, late = np.arange(1000) / 100, 3 + np.arange(2000) / 1000
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment(
            [waveform("a", 0, 0.01, 1.0 * (early >= 4)), waveform("b", 3, 0.001, 1.0 * (late >= 4))]
        )
    for channel in lrejax.read(tmp_path / "a.tdms").channels.values():
        assert channel.time[channel.values.argmax()] == pytest.approx(4)


def test_a_cut_tdms_file_is_reported(tmp_path):
    with TdmsWriter(path := tmp_path / "a.tdms") as writer:
        for _ in range(3):
            writer.write_segment([ChannelObject("Data (500.0 Hz)", "pc", 20 + PC)])
    path.write_bytes(path.read_bytes()[:-101])
    run = lrejax.read(path)
    assert [note.kind for note in run.notes] == ["truncated"]
    assert (run["pc"].values.min() > 18, run["pc"].time[1]) == (True, 0.002)


def lvm(x_columns, segments):
    lines = ["LabVIEW Measurement\t", "Separator\tTab", "Decimal_Separator\t,", f"X_Columns\t{x_columns}"]
    lines.append("***End_of_Header***\t")
    for second, rows in segments.items():
        lines += ["\t", "Channels\t2\t\t", "Samples\t2\t2\t", "Date\t2024/01/05\t2024/01/05\t"]
        lines += [
            f"Time\t10:00:0{second},25\t10:00:0{second},25\t",
            "Y_Unit_Label\tbar\tN\t",
            "X0\t0,0\t0,0\t",
        ]
        lines += ["Delta_X\t0,5\t0,5\t", "***End_of_Header***\t\t\t", "X_Value\tpc\tthrust\tComment", *rows]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(
    "content",
    [
        lvm("No", {0: ["\t1,5\t5", "\t2,5\t6"], 1: ["\t3,5\t7", "\t4,5\t8"]}),
        lvm("One", {0: ["0,0\t1,5\t5", "0,5\t2,5\t6"], 1: ["0,0\t3,5\t7", "0,5\t4,5\t8"]}),
        lvm("One", {0: ["0,0\t1,5\t5\tgo", "0,5\t2,5\t6", "", "1,0\t3,5\t7", "1,5\t4,5\t8"]}) + "2,0\t1",
    ],
    ids=["no time column", "time restarts", "comment, blank line and cut"],
)
def test_labview_files(save, content):
    path = save(content, "a.lvm")
    run = lrejax.read(path)
    assert [(c.name, c.unit) for c in run.channels.values()] == [("pc", "bar"), ("thrust", "N")]
    assert_array_equal(run["pc"].values, [1.5, 2.5, 3.5, 4.5])
    assert_array_equal(run["pc"].time, [0, 0.5, 1, 1.5])
    assert list(path.parent.iterdir()) == [path]


def test_a_data_set_is_read_a_firing_at_a_time(tmp_path):
    variables = {
        "chamber.pressure": (("firing", "time"), np.array([PC, 2 * PC, 3 * PC]), {"units": "Pa"}),
        "faulty": (("firing", "time"), np.ones((3, 50)), {"label": 1}),
        "size": ("firing", [0.1, 0.2, 0.3]),
    }
    xr.Dataset(variables, {"time": TIME}).to_netcdf(path := tmp_path / "runs.nc", engine="h5netcdf")
    for name in (path, f"{path}#3"):
        with pytest.raises(InputError, match=r"3 firings.*runs\.nc#2"):
            lrejax.read(name)
    runs = [lrejax.read(log) for log in find_logs([tmp_path])]
    assert [run.name for run in runs] == ["runs.nc#0", "runs.nc#1", "runs.nc#2"]
    (channel,) = runs[1].channels.values()
    assert (channel.role, channel.unit) == ("chamber_pressure", "Pa")
    assert_array_equal(channel.values, 2 * PC)


def test_remarks_beside_a_log_and_a_sheet_of_notes_lose_no_row(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Time", 14.5], ["Wind", 3], ["Temperature", 20]):
        book.active.append(row)
    sheet = book.create_sheet("Log")
    for row in (["time", "pc"], *([k / 100, 20.5] for k in range(1100)), [11.0, 45.5, "spike!"]):
        sheet.append(row)
    book.save(tmp_path / "log.xlsx")
    assert lrejax.read(tmp_path / "log.xlsx")["pc"].values[-2:].tolist() == [20.5, 45.5]


@pytest.mark.parametrize("last", [THRUST, THRUST[:20]], ids=["even", "ragged"])
def test_a_cell_array_holds_channels(tmp_path, last):
    cells = np.empty(2, object)
    cells[:] = [PC, last]
    scipy.io.savemat(tmp_path / "log.mat", {"fs": 100, "sensor": cells})
    run = lrejax.read(tmp_path / "log.mat")
    assert_array_equal(run["sensor_1"].values, PC)
    assert_array_equal(run["sensor_2"].values, last)


@pytest.mark.parametrize(
    "clock",
    [
        {"time": 739_325.5 + TIME / 86_400, "pc_unit": "bar"},
        {"time": 1000 * TIME, "units": {"time": "ms", "pc": "bar"}},
    ],
    ids=["datenum", "units"],
)
def test_matlab_dates_and_units_beside_their_variables(tmp_path, clock):
    scipy.io.savemat(tmp_path / "log.mat", clock | {"pc": PC})
    channel = lrejax.read(tmp_path / "log.mat")["pc"]
    assert_allclose(channel.time, TIME, atol=2e-5)
    assert channel.unit == "bar"


@pytest.mark.parametrize("rows", [50, 20])
@pytest.mark.parametrize("form", ["t_{}", "{}_t", "time_{}", "{}Time", "T_{}"])
def test_a_mat_file_with_a_clock_for_each_channel(tmp_path, form, rows):
    slow = 1 + np.arange(rows) / 20
    variables = {"pc": PC, "thrust": THRUST[:rows], form.format("thrust"): slow, form.format("pc"): TIME}
    scipy.io.savemat(tmp_path / "log.mat", variables)
    run = lrejax.read(tmp_path / "log.mat")
    assert (sorted(run.channels), run.timed, run.notes) == (["pc", "thrust"], True, ())
    assert_array_equal(run["pc"].time, TIME)
    assert_array_equal(run["thrust"].time, slow)


@pytest.mark.parametrize(("clock", "notes"), [("t", []), ("t_pc", [("valve",)])])
def test_a_channel_with_no_clock_of_its_own(tmp_path, clock, notes):
    variables = {"pc": PC, "valve": PC, "thrust": THRUST, clock: TIME, "t_thrust": 2 * TIME}
    scipy.io.savemat(tmp_path / "log.mat", variables)
    run = lrejax.read(tmp_path / "log.mat")
    assert [run[name].time[1] for name in ("pc", "valve", "thrust")] == [0.01, 0.01, 0.02]
    assert [note.channels for note in run.notes] == notes
