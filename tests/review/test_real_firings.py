"""Public logs of real firings. The expected times were read off the traces by a model."""

import pytest

import lrejax


def of_kind(findings, kind):
    return [finding for finding in findings if finding.kind == kind]


def test_uvic_failed_firing(data):
    result = lrejax.check(lrejax.read(data / "uvic-hybrid/failed-firing.csv"))
    (burn,) = result.burns
    assert burn.ignition == pytest.approx(2651.14, abs=0.05)
    chug = of_kind(result.findings, "oscillation")[0]
    assert chug.figures["frequency"] == pytest.approx(30, abs=2)
    assert 2651.4 <= chug.start < chug.end <= 2652.2
    assert of_kind(result.findings, "throat_change")[0].figures["shift"] > 0.2
    assert of_kind(result.quality, "dead")[0].channels == ("T_POST_COMB",)


def test_uhoubolt_flight(data):
    result = lrejax.check(lrejax.read(data / "uhoubolt/ecu_export.csv"))
    (burn,) = result.burns
    assert (burn.ignition, burn.shutdown) == pytest.approx((25.38, 31.26), abs=0.1)
    assert result.verdict == "nominal"
    assert not of_kind(result.quality, "frozen")


@pytest.mark.parametrize(("name", "time", "ratio"), [("Burn2", 2.834, 1.9), ("Burn3", 2.698, 3.1)])
def test_aarhus_hard_starts(data, tmp_path, name, time, ratio):
    log, channels = data / f"aarhus-hybrid/{name}_crop.mat", tmp_path / "map.toml"
    channels.write_text('[channels."Danfoss front"]\nrole = "chamber_pressure"\n')
    (spike,) = lrejax.check(lrejax.read(log, channels)).anomalies
    assert (spike.kind, spike.start) == ("hard_start", pytest.approx(time, abs=0.02))
    assert spike.figures["ratio"] == pytest.approx(ratio, rel=0.1)
    assert of_kind(lrejax.check(lrejax.read(log)).findings, "hard_start")


@pytest.mark.parametrize("name", ["uvic-hybrid/injector-test.csv.gz", "formats/cold-flow.csv.gz"])
def test_cold_flows(data, name):
    assert lrejax.check(lrejax.read(data / name)).verdict == "no_firing"


@pytest.mark.parametrize(
    ("test", "kind", "findings"),
    [
        ("cold-flow-1", "cold_flow", {}),
        ("cold-flow-2", "cold_flow", {"pop": 5.39}),
        ("hot-fire-1", "hot_fire", {"flame_out": 5.68}),
        ("hot-fire-2", "hot_fire", {"flame_out": 5.48}),
        ("hot-fire-3", "hot_fire", {}),
    ],
)
def test_hopper_campaign(data, test, kind, findings):
    result = lrejax.check(
        lrejax.read(sorted((data / "hopper" / test).iterdir()), data / "hopper/channels.toml")
    )
    assert result.kind == kind
    assert {finding.kind: finding.start for finding in result.anomalies} == pytest.approx(findings, abs=0.1)


def test_a_load_cell_that_comes_to_rest_off_its_zero_shows_no_flame_out(data):
    assert lrejax.check(lrejax.read(data / "hopper/hot-fire-3/kermit_telem_trim.csv")).verdict == "nominal"


def test_no_water_flow_is_taken_for_a_burn(data):
    assert not [log for log in (data / "purpl-waterflow").iterdir() if lrejax.check(lrejax.read(log)).burns]
