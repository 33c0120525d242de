"""A fit as the noise estimates of a Mojito file: one for each stretch of about a week."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from lisa_noise.basis import is_tdi
from lisa_noise.constants import AET, DAY, LASER_FREQUENCY
from lisa_noise.errors import InputError, require_between
from lisa_noise.export.grids import fourier_bins, valid_spectrum, whitened_error
from lisa_noise.files import replacing_hdf5
from lisa_noise.linalg.matrices import interpolated
from lisa_noise.readers.estimate import write_noise_estimates

if TYPE_CHECKING:
    from lisa_noise.fitting import Fit

MAX_LOSS = 1.0  # [nats] that interpolation in frequency may cost one estimate
FEWEST, MOST = 2**10, 2**19  # frequencies: Mojito Light has 1,000; the most take 150 MB
BYTES_PER_FREQUENCY = 2 * 9 * 16  # two bases of complex 3 x 3 matrices
DEFAULT_BYTES = 5e8  # of a whole file, unless the user asks for more frequencies

log = logging.getLogger(__name__)


def write_mojito(
    fit: "Fit", path: Path, step_days: float | None = None, frequencies: int | None = None
) -> None:
    """Write what the periodogram of each stretch should be, stamped with the stretch's middle."""
    if not is_tdi(fit.channels):
        raise InputError(
            "A Mojito noise estimate holds X, Y, Z and A, E, T, but the fit has "
            f"{', '.join(fit.channels)}. Choose another format."
        )
    if set(fit.channels) == set(AET):  # Mojito's A, E and T may not be the fit's
        fit = fit.in_basis("xyz")
    duration = fit.stop - fit.start
    if step_days is None:
        step_days = float(np.median(np.diff(fit.slices))) / DAY
    require_between("step_days", step_days, 1 / fit.fmin / DAY, np.inf, "days")
    count = max(round(duration / DAY / step_days), 1)
    step = duration / count

    def part(i: int) -> "Fit":
        return fit if count == 1 else fit.between(i * step / DAY, (i + 1) * step / DAY)

    if frequencies is None:
        frequencies = _frequencies_needed(part(0), DEFAULT_BYTES / BYTES_PER_FREQUENCY / count)
    require_between("frequencies", frequencies, 2, MOST)
    f = np.geomspace(fit.fmin, fit.fmax, int(frequencies))
    size = count * len(f) * BYTES_PER_FREQUENCY
    with replacing_hdf5(path, size) as stream, h5py.File(stream, "w") as file:
        file.attrs.update(
            laser_frequency=LASER_FREQUENCY, pipeline_name="lisa-noise", lolipops_version="none"
        )
        spectra = (valid_spectrum(part(i), f) for i in range(count))
        write_noise_estimates(file, f, spectra, fit.channels, fit.start + step / 2, step)


def _frequencies_needed(fit: "Fit", affordable: float) -> int:
    """Mojito allows only a log-uniform grid, so that is as fine everywhere as the nulls need."""
    bins = fourier_bins(fit)
    exact = valid_spectrum(fit, bins)
    most = int(np.clip(affordable, FEWEST, MOST))
    size = FEWEST
    while True:
        f = np.geomspace(fit.fmin, fit.fmax, size)
        read_back = interpolated(bins, f, valid_spectrum(fit, f))
        loss = np.sum(whitened_error(read_back, exact, bins) ** 2) / 2
        if loss < MAX_LOSS:
            return size
        if size == most:
            log.warning(
                "Interpolating between %d frequencies loses about %.3g nats per estimate, in the "
                "nulls and lines. The wdm and stft formats have no such loss.",
                size,
                loss,
            )
            return size
        size = min(2 * size, most)
