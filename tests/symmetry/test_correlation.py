import numpy as np
import pytest

from lobula_kernels.correlation import CorrelationBank


def slow_correlation(templates, channels):
    _, _, height, width = templates.shape
    return sum(
        np.einsum(
            "kc,cyx->kyx",
            templates[:, :, row, col].conj(),
            np.roll(channels, (height // 2 - row, width // 2 - col), axis=(1, 2)),
        )
        for row, col in np.ndindex(height, width)
    )


@pytest.mark.parametrize("kind", [np.float32, np.complex64])
@pytest.mark.parametrize("shape", [(16, 24), (15, 9)])
def test_the_bank_matches_direct_correlation_call_after_call(kind, shape):
    rng = np.random.default_rng(0)

    def noise(*size):
        values = rng.standard_normal(size) + 1j * rng.standard_normal(size)
        return (values if kind is np.complex64 else values.real).astype(kind)

    templates = noise(4, 3, 5, 4)
    templates[1, :2] = templates[2] = 0
    bank = CorrelationBank(templates, shape)
    for _ in range(2):
        channels = bank.channels[:] = noise(3, *shape)
        bank.correlate()
        np.testing.assert_allclose(bank.responses, slow_correlation(templates, channels), atol=1e-4)


def test_a_template_larger_than_the_picture_is_refused():
    with pytest.raises(ValueError, match="fit the picture"):
        CorrelationBank(np.ones((1, 1, 9, 9), np.float32), (8, 32))
