import pandas as pd
import pytest

import lrejax
from lrejax import InputError
from lrejax.evaluation.firings import rows_by_firing
from lrejax.telemetry.export import write_table
from lrejax.telemetry.tables import read_table

from ..firings import firing


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_table_of_numbers(tmp_path, suffix):
    frame = pd.DataFrame(
        {"engine": ["A1", "A2", "Total"], "thrust [kN]": [1.5, 2.25, 3.75], "bore": [4, 5, 9]}
    )
    getattr(frame, f"to_{suffix.replace('xlsx', 'excel')}")(tmp_path / f"fleet.{suffix}", index=False)
    table = read_table(tmp_path / f"fleet.{suffix}")
    assert table.to_dict("list") == {"engine": ["A1", "A2"], "thrust": [1.5, 2.25], "bore": [4, 5]}
    assert table.attrs["units"] == {"thrust": "kN"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_table_of_text(save, encoding):
    path = save('Labels, May\n\nLog;Label;Onset (s)\n001;none;\n;;\n"a;b";leak, slow;2,5\n'.encode(encoding))
    table = read_table(path, needed=["log", "label"])
    assert table.to_dict("list") == {
        "log": ["001", "a;b"],
        "label": ["none", "leak, slow"],
        "onset": ["", "2,5"],
    }
    with pytest.raises(InputError, match=r"log0\.csv: It has no column called split"):
        read_table(path, needed=["split"])


def test_a_table_may_name_a_log_without_its_ending(tmp_path):
    for name in ("A.csv", "b.1.csv.gz"):
        write_table(firing(rate=10), tmp_path / name)
    (tmp_path / "labels.csv").write_text("log,label\nb.1,leak\na,good\n")
    firings = lrejax.load_dataset(tmp_path)
    assert [(f.run.name, f.fault) for f in firings] == [("b.1.csv.gz", "leak"), ("A.csv", "none")]
    rows_of = rows_by_firing(read_table(tmp_path / "labels.csv", ["log"]), firings, "labels.csv")
    assert [rows_of(index).tolist() for index in (0, 1)] == [[0], [1]]
