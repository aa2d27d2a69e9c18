import numpy as np
import pytest
from scipy import signal

from lrejax import Channel, InputError
from lrejax.telemetry.spectra import band_rms, maximum_band_rms, short_time_spectrum, wavelet_spectrum

TIME = 100 + np.arange(8000) / 2000
NOISE = np.random.default_rng(0).standard_normal(TIME.size)
BURST = Channel("x", TIME, 50 + 3 * np.sin(2 * np.pi * 240 * TIME) * (np.abs(TIME - 102.5) < 0.3), "bar")


def test_short_time_spectrum_agrees_with_scipy():
    spectrum = short_time_spectrum(Channel("x", TIME, NOISE + TIME), 0.1)
    frequency, time, power = signal.spectrogram(
        NOISE + TIME, 2000, "hann", 200, 150, detrend="linear", scaling="spectrum"
    )
    np.testing.assert_allclose(spectrum.frequency, frequency)
    np.testing.assert_allclose(spectrum.time, 100 + time)
    np.testing.assert_allclose(spectrum.amplitude[:, 1:-1], np.sqrt(2 * power.T[:, 1:-1]), atol=1e-8)


def test_wavelet_spectrum_gives_a_burst_its_amplitude_frequency_and_time():
    spectrum = wavelet_spectrum(BURST, [60, 120, 240, 480])
    np.testing.assert_allclose(spectrum.amplitude[5000], [0, 0, 3, 0], atol=0.04)
    loud = spectrum.time[spectrum.amplitude[:, 2] > 1.5]
    assert (loud[0], loud[-1]) == pytest.approx((102.2, 102.8), abs=0.002)


def test_band_rms_of_a_sine_and_of_white_noise():
    peak = maximum_band_rms(BURST, 200, 300, 0.128)
    assert peak.rms == pytest.approx(3 / np.sqrt(2), rel=0.01)
    assert 102.2 < peak.time < 102.8
    assert maximum_band_rms(BURST, 600, 900, 0.128).rms < 0.1
    assert np.mean(band_rms(Channel("x", TIME, NOISE), 250, 500, 0.5).values ** 2) == pytest.approx(
        0.25, rel=0.1
    )


def test_what_the_samples_cannot_show_is_refused():
    with pytest.raises(InputError, match="1000 Hz"):
        wavelet_spectrum(BURST, [1500])
    with pytest.raises(InputError, match="No frequency"):
        band_rms(BURST, 1500, 2000, 0.1)
    with pytest.raises(InputError, match="must last"):
        short_time_spectrum(BURST, 60)
