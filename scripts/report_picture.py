"""Photographs the first screen of `lrejax demo`'s report for the README. It needs Chromium.

python scripts/report_picture.py [PICTURE] [--report FILE]
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

WIDTH, HEIGHT = 1200, 1000


def photograph(browser, report, picture, folder):
    options = [
        "--headless",
        "--hide-scrollbars",
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--virtual-time-budget=5000",
        f"--user-data-dir={folder / 'profile'}",
        # The window's frame takes some of its height.
        f"--window-size={WIDTH},{HEIGHT + 200}",
        f"--screenshot={folder / 'screen.png'}",
        # Chromium's sandbox does not work for root, as in a container.
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    subprocess.run([browser, *options, report.resolve().as_uri()], check=True, timeout=600)
    screen = Image.open(folder / "screen.png").convert("RGB").crop((0, 0, WIDTH, HEIGHT))
    screen.quantize(256, Image.Quantize.MAXCOVERAGE).save(picture, optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "picture", nargs="?", type=Path, default=Path(__file__).parents[1] / "docs/report.png"
    )
    parser.add_argument("--report", type=Path, help="a report to take, in place of running the demo")
    options = parser.parse_args()
    if not (browser := shutil.which("chromium")):
        parser.error("chromium is not on the PATH")
    with tempfile.TemporaryDirectory() as folder:
        if not options.report:
            subprocess.run([sys.executable, "-m", "lrejax", "demo", "--out", folder], check=True)
        photograph(browser, options.report or Path(folder, "report.html"), options.picture, Path(folder))
    print(options.picture)


if __name__ == "__main__":
    main()
