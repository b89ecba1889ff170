import numpy as np
import pytest

from lobula.sources.clock import StreamClock

PERIOD_NS = 20_000_000


def stamps(stream_ns, arrival_ns):
    clock = StreamClock()
    return np.array([clock.stamp(int(t), int(a)) for t, a in zip(stream_ns, arrival_ns, strict=True)])


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
def test_jitter_goes_and_drift_is_followed(drift):
    stream_ns = np.arange(20_000) * PERIOD_NS
    exposed_ns = 5e12 + stream_ns * (1 + drift)
    arrival_ns = exposed_ns + np.random.default_rng(1).uniform(0, 4e6, stream_ns.size)

    t_ns = stamps(stream_ns, arrival_ns)

    assert np.all(t_ns <= arrival_ns)
    assert np.abs(t_ns - exposed_ns)[100:].max() < 1.5e6
    assert np.abs(np.diff(t_ns) - PERIOD_NS).mean() < 0.05 * np.abs(np.diff(arrival_ns) - PERIOD_NS).mean()


@pytest.mark.parametrize("jump_ns", [-(10**12), -PERIOD_NS, 10**12])
def test_a_jump_of_the_streams_clock_does_not_show(jump_ns):
    arrival_ns = np.arange(1, 11) * PERIOD_NS

    assert np.array_equal(stamps(arrival_ns + (np.arange(10) > 4) * jump_ns, arrival_ns), arrival_ns)
