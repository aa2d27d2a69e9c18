import json
from html.parser import HTMLParser

import numpy as np
import plotly.graph_objects as go
from hypothesis import given
from hypothesis import strategies as st

from lrejax.report.diagnosis_report import headline
from lrejax.report.page import Badge, Page
from lrejax.telemetry.hypothesis import Hypothesis
from lrejax.telemetry.trace import decimate

MARKUP = '</script><img src="x.png"><b>p&lt;</b>{{ 6 * 7 }}'


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.figures = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags and self.tags[-1] == ("script", {"type": "application/json"}) and data.strip():
            self.figures.append(json.loads(data))
            self.tags.append(("", {}))
        self.texts.append(data)


def test_text_stays_text_in_every_block_and_label():
    page = Page(MARKUP, MARKUP)
    page.verdict(MARKUP, MARKUP)
    page.section(MARKUP, folded=True)
    page.facts({MARKUP: MARKUP})
    page.table([MARKUP, ""], [[MARKUP, Badge(MARKUP)]])
    page.figure(go.Figure(go.Bar(x=np.array([MARKUP]), y=[1], name=MARKUP), {"title": MARKUP}), MARKUP)
    page.inputs({MARKUP: "00"})
    parsed = Parsed(page.html())
    assert not {"img", "b"} & {tag for tag, _ in parsed.tags}
    assert parsed.texts.count(MARKUP) == 13
    ((bar,), layout) = parsed.figures[0]["data"], parsed.figures[0]["layout"]
    escaped = '&lt;/script&gt;&lt;img src="x.png"&gt;&lt;b&gt;p&amp;lt;&lt;/b&gt;{{ 6 * 7 }}'
    assert bar["name"] == bar["x"][0] == layout["title"]["text"] == escaped


def test_plotly_is_embedded_once_and_nothing_is_fetched():
    page, sizes = Page("t"), []
    for _ in range(3):
        sizes.append(len(page.html()))
        page.figure(go.Figure(go.Scatter(y=[1, 2])))
    assert sizes[0] < 1e4 and sizes[1] > 1e6 and sizes[2] - sizes[1] < 1e4
    assert not [tag for tag, attributes in Parsed(page.html()).tags if {"src", "href"} & set(attributes)]


@given(size=st.integers(20, 200_000), seed=st.integers(0, 999), points=st.integers(50, 4000))
def test_decimation_keeps_spikes_and_only_real_samples(size, seed, points):
    generator = np.random.default_rng(seed)
    time, values = np.arange(size, dtype=float), generator.standard_normal(size)
    values[generator.choice(size, 2, replace=False)] = 50, -50
    kept_time, kept = decimate(time, values, points, [(size / 3, size / 2)])
    assert kept.size <= points + 6 and (np.diff(kept_time) > 0).all()
    assert (kept.min(), kept.max()) == (-50, 50)
    np.testing.assert_array_equal(kept, values[kept_time.astype(int)])


def test_a_gap_breaks_the_line():
    time = np.arange(10_000.0)
    kept_time, kept = decimate(time, np.where((time > 3000) & (time < 5000), np.nan, 1.0), 200)
    (hole,) = np.flatnonzero(np.isnan(kept))
    assert (kept_time[hole - 1], kept_time[hole + 1]) == (3000, 5000)


def test_a_faults_size_is_shown_in_its_own_unit():
    def shown(fault, size):
        return headline(Hypothesis(fault, "hardware", 1.0, size, (size, size), 2.0, (1.997, 2.003)))

    assert shown("tank.ullage_leak", 0.5) == "tank.ullage_leak, 0.5 mm², from 2.00 ± 0.01 s"
    assert shown("valve.late", 0.05).startswith("valve.late, 50 ms,")
    assert shown("ox_leak.opens", 0.05).startswith("ox_leak.opens, 5%,")
