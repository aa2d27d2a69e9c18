from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lrejax

STORED = Path(__file__).parent / "stored" / "knowledge-1.toml"
LONG = """From,To,Expert,Weight,Score,Note
bore,injector area,senior,3,0.8,seen twice
bore,injector area,junior,1,0.4,
gap,injector area,junior,1,0.2,
injector area,pressure drop,senior,3,1,
Pressure Drop,vibration,senior,3,0.5,
"""


@given(st.integers(0, 10_000))
def test_strongest_paths_match_brute_force_on_graphs_with_cycles(seed):
    graph = nx.relabel_nodes(nx.gnp_random_graph(7, 0.35, seed, directed=True), str)
    random = np.random.default_rng(seed)
    nx.set_edge_attributes(
        graph, {edge: random.choice([0, 1, random.random()]) for edge in graph.edges}, "weight"
    )
    knowledge, starts = lrejax.Knowledge(graph), list("123456")
    for start, score in zip(starts, knowledge.scores(starts, "0"), strict=True):
        paths = nx.all_simple_edge_paths(graph, start, "0")
        best = max((np.prod([graph.edges[edge]["weight"] for edge in path]) for path in paths), default=0)
        mechanism = knowledge.mechanism(start, "0")
        assert score == pytest.approx(best) == (mechanism.strength if mechanism else 0)


def test_experts_count_by_their_weights_and_edges_have_a_direction():
    knowledge = lrejax.load_knowledge(STORED)
    np.testing.assert_allclose(knowledge.scores(["Bore", "gap", "other"], "vibration"), [0.35, 0.1, 0])
    assert knowledge.mechanism("bore", "vibration").nodes == (
        "bore",
        "injector area",
        "pressure drop",
        "vibration",
    )
    assert knowledge.mechanism("vibration", "bore") is None
    assert knowledge.layer("system") == ["injector area"]
    assert knowledge.layer("performance") == ["pressure drop"]


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        "Review board, May\n\n" + LONG.replace(",", ";").replace(".", ","),
        "from\tto\tann\tbo\nbore\tvibration\t0.3\t0.4\ngap\tvibration\t\t0.1\n",
        "source,target,weight\nbore,vibration,0.35\ngap,vibration,0.1\n",
    ],
)
def test_tables_of_scores(tmp_path, text):
    (tmp_path / "graph.csv").write_text(text)
    scores = lrejax.load_knowledge(tmp_path / "graph.csv").scores(["bore", "gap"], "vibration")
    np.testing.assert_allclose(scores, [0.35, 0.1])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("score = 0.5", "score = 5", "'pressure drop' to 'vibration': A score lies from 0 to 1"),
        ("score = 0.5", "score = nan", "A score lies from 0 to 1"),
        ("score = 0.5", "scroe = 0.5", "edges 4 scroe"),
        ("score = 0.5", "", "needs a score"),
        ("{ junior", "{ junoir", "Nearest: junior"),
        ('"gap"', '"bore"', "listed twice"),
        ("format = 1", "format = 2", "Upgrade"),
    ],
)
def test_faults_in_a_file_are_named(tmp_path, old, new, cause):
    (tmp_path / "graph.toml").write_text(STORED.read_text().replace(old, new))
    with pytest.raises(lrejax.InputError, match=cause):
        lrejax.load_knowledge(tmp_path / "graph.toml")


def test_unknown_columns_and_targets_are_named():
    knowledge = lrejax.load_knowledge(STORED)
    with pytest.raises(lrejax.InputError, match=r"'gap'\. Nearest: gaps"):
        knowledge.check_columns(["bore", "gaps", "vibration"], "vibration")
    with pytest.raises(lrejax.InputError, match="does not name 'leak'"):
        knowledge.check_columns(["bore", "gap", "leak"], "leak")


def test_an_engine_fills_in_the_model_edges(tmp_path):
    text = (
        "from,to,score\nbore,ox_injector.area,0.9\nfit,nozzle.efficiency,1\nchamber.pressure,vibration,0.5\n"
    )
    (path := tmp_path / "graph.csv").write_text(text)
    knowledge = lrejax.load_knowledge(path, "pressure_fed")
    # The nozzle's efficiency acts after the choked throat, so the injector has all the variance.
    np.testing.assert_allclose(knowledge.scores(["bore", "fit"], "vibration"), [0.45, 0], atol=0.005)
    assert knowledge.mechanism("bore", "vibration").sources == ("experts", "model", "experts")
    path.write_text(text.replace("ox_injector.area", "ox_injector.aera"))
    with pytest.raises(lrejax.InputError, match=r"Nearest: ox_injector\.area"):
        lrejax.load_knowledge(path, "pressure_fed")
