"""A bank of filters, kept in the frequency domain and correlated with a picture through the FFT."""

import numpy as np

from lobula_kernels.arrays import F32, I64, Array
from lobula_kernels.fft import ComplexFFT, RealFFT, spectrum_of
from lobula_kernels.jit import kernel


@kernel("void(f4[:, ::1], f4[:, ::1], i8[:, ::1], f4[:, ::1])")
def _mix(spectra: F32, gains: F32, routes: I64, mixed: F32) -> None:
    """Multiply and sum complex rows, given as pairs of floats. `routes` holds (output, channel), sorted."""
    for route in range(routes.shape[0]):
        gain, source, out = gains[route], spectra[routes[route, 1]], mixed[routes[route, 0]]
        adding = route > 0 and routes[route - 1, 0] == routes[route, 0]
        for k in range(out.size // 2):
            real = gain[2 * k] * source[2 * k] - gain[2 * k + 1] * source[2 * k + 1]
            imag = gain[2 * k] * source[2 * k + 1] + gain[2 * k + 1] * source[2 * k]
            if adding:
                real, imag = real + out[2 * k], imag + out[2 * k + 1]
            out[2 * k], out[2 * k + 1] = real, imag


def _as_floats(spectra: Array) -> F32:
    return spectra.reshape(len(spectra), -1).view(np.float32)


class CorrelationBank:
    """Fill `channels`, call `correlate()`, read `responses`. Nothing is allocated on the way.

    `templates` has the shape (outputs, channels, height, width), and is real or complex; so then are
    `channels` and `responses`. With the middle of a template at (height // 2, width // 2),

        responses[k, p] = sum over c and d of conj(templates[k, c, middle + d]) * channels[c, p + d]

    where p + d wraps round the edges. A template that is all zeros costs nothing.
    """

    def __init__(self, templates: Array, shape: tuple[int, int]) -> None:
        if templates.ndim != 4 or templates.shape[2] > shape[0] or templates.shape[3] > shape[1]:
            raise ValueError("templates must be (outputs, channels, height, width) and fit the picture")
        outputs, channels, height, width = templates.shape
        transform = ComplexFFT if np.iscomplexobj(templates) else RealFFT
        self._source, self._result = transform((channels, *shape)), transform((outputs, *shape))
        self.channels: Array = self._source.space
        self.responses: Array = self._result.space

        used = np.asarray(templates.any(axis=(2, 3)))
        used[:, 0] |= ~used.any(axis=1)  # The inverse transform leaves rubbish in an output never written.
        self._routes = np.ascontiguousarray(np.argwhere(used), np.int64)
        padded = np.zeros((len(self._routes), *shape), np.complex64)
        padded[:, :height, :width] = templates[used]
        spectra = spectrum_of(np.roll(padded, (-(height // 2), -(width // 2)), axis=(1, 2)))
        gains = spectra[..., : self._source.spectrum.shape[-1]].conj() / self._source.count
        self._gains = _as_floats(np.ascontiguousarray(gains, np.complex64))
        self._spectra, self._mixed = _as_floats(self._source.spectrum), _as_floats(self._result.spectrum)

    def correlate(self) -> None:
        self._source.forward()
        _mix(self._spectra, self._gains, self._routes, self._mixed)
        self._result.inverse()
