"""The cells of a small table, as text, from CSV, Excel or Parquet."""

import csv
import gzip
import io
from pathlib import Path

from lrejax.errors import InputError
from lrejax.telemetry.formats.text import find_separator

MOST_BYTES = 100_000_000


def _from_text(content: bytes) -> list[list[str]]:
    if b"\0" in content:
        raise InputError("It is not UTF-8 text, .xlsx or Parquet. Save it as one of these.")
    lines = io.StringIO(content.decode("utf-8-sig", errors="replace"), newline=None).readlines()
    return list(csv.reader(lines, delimiter=find_separator(lines[:1000]), skipinitialspace=True))


def _from_frame(content: bytes) -> list[list[str]]:
    import pandas as pd

    if content.startswith(b"PAR1"):
        frame = pd.read_parquet(io.BytesIO(content))
        rows = [frame.columns, *frame.itertuples(index=False)]
    else:
        rows = list(pd.read_excel(io.BytesIO(content), header=None, dtype=object).itertuples(index=False))
    return [["" if pd.isna(cell) is True else str(cell) for cell in row] for row in rows]


def read_cells(path: Path) -> list[list[str]]:
    """Every line as its cells, without padding. Of a workbook, the first sheet."""
    if not path.is_file():
        raise InputError("It is a folder." if path.is_dir() else "It does not exist.")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"It is over {MOST_BYTES // 10**6} MB. Give one row for each engine.")
        rows = _from_frame(content) if content.startswith((b"PAR1", b"PK\x03\x04")) else _from_text(content)
    except InputError:
        raise
    except Exception as error:  # each library has its own errors for a damaged file
        raise InputError(f"It is damaged, or not a table: {error}") from error
    return [[" ".join(cell.split()) for cell in row] for row in rows]
