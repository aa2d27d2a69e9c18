"""The tuned constants of watching with a model. docs/inference.md says where each enters."""

from typing import NamedTuple


class Live(NamedTuple):
    """Times are seconds, and shares are of a design value."""

    frame: float = 0.02  # Rows are averaged over this long.
    started: float = 0.3  # The engine has started when a channel has left its rest by this share.
    running: float = 0.15  # It runs while the model's lead has left its rest by this share.
    overdue: float = 1.0  # A start that is this late after its command has failed.
    first_noise: float = 0.005  # The share of noise in a frame, until it is learnt.
    least_noise: float = 3e-4  # The least that it is ever taken to be.
    noise_frames: int = 100  # It is learnt over so many frames.
    largest_jump: float = 3.0  # A jump between frames counts for at most so many σ in that.
    # Its variance counts this many times, since the sensors' lags hide some from the jumps.
    hidden_noise: float = 2.0
    walk_time: float = 1.0  # Each sensor's zero is a random walk, which makes one frame's noise in this time.
    least_walk: float = 1e-3  # It moves by at least this share in a second.
    mistimed: float = 0.5  # The model may be this early or late in a transient.
    clock_error: float = 0.1  # A schedule that is not logged may move this much earlier or later.
    unlogged: float = 2.0  # The model's error is then so many times as large.
    fading: float = 0.2  # What it misses then fades in this time.
    spill: float = 0.5  # This share of it shows in every other channel.
    onsets: int = 8  # How many are followed at once, of steps and of ramps.
    ramps_apart: float = 0.15  # A step may begin in any frame, and a ramp this long after the last.
    newest: int = 3  # So many always stay. Of the others, the least likely makes room.
    threshold: float = 15.0  # The log Bayes factor of one fault at which an alarm is raised.
    # No signature is exact, so the best one's evidence counts for at most this in telling faults apart.
    telling: float = 150.0
    explains: float = 0.75  # A fault explains a departure if it gains this share of what any could.
    size_error: float = 0.15  # The σ of its size, as a share of it.
    standing: float = 0.2  # An answer is revised once the evidence has disagreed with it for this long.


LIVE = Live()
