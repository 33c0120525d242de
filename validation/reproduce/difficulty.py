"""Why the full likelihood is hard to sample, measured on its chains."""

import numpy as np

from lisa_noise.akima.model import akima_of
from lisa_noise.akima.sampling import judged_frequencies, judged_spectra
from lisa_noise.fitting import Fit
from lisa_noise.inference.samplers.chains import thinned
from lisa_noise.inference.samplers.diagnostics import rhat_and_ess
from lisa_noise.linalg.matrices import coherency, definite, smallest_eigenvalue
from validation.content import Curve, Figure, Panel, Section, Table

PAIRS = 100  # of draws from two chains, whose midpoints are tested
TEXT = (
    "At low frequency X, Y and Z nearly cancel, so the three coherencies must combine to the "
    "precision of the smallest eigenvalue below. An Akima spline is not linear in its knots, so "
    "the parameters that do so form a thin sheet that is curved and creased: the point halfway "
    "between two good draws is often no covariance at all. Chains cross such a sheet slowly. "
    "NUTS starts at the mode here."
)


def section(fit: Fit) -> Section:
    """The report's section on a `fit` of the Akima model under the full likelihood."""
    spectral, theta = akima_of(fit.model), fit.chains.theta
    f = judged_frequencies(fit.fmin + fit.df, fit.fmax)
    by_frequency = np.moveaxis(judged_spectra(spectral, theta, f), -1, 0)
    rhat = np.array([_rhat(part) for part in by_frequency])
    eigenvalue = smallest_eigenvalue(coherency(fit.spectrum(f)))
    ends = thinned(theta[:2], PAIRS, axis=1)
    drawn, halfway = (
        definite(spectral.evaluate(points, f).joined()).all(axis=-1)
        for points in (ends, ends.mean(axis=0))
    )
    rows = (
        ("Smallest eigenvalue of the matrix of coherencies", float(eigenvalue.min())),
        ("Draws that are indefinite [%]", 100 * float(1 - drawn.mean())),
        (
            "Points halfway between two chains' draws that are indefinite [%]",
            100 * float(1 - halfway.mean()),
        ),
        (
            "Trajectories that ended in a divergence [%]",
            100 * fit.diagnostics.divergences / theta[..., 0].size,
        ),
        ("R-hat of ln L", _rhat(fit.chains.log_likelihood[..., None])),
        ("R-hat of the spectra up to 10 mHz", float(rhat[f <= 0.01].max(initial=1))),
        ("R-hat of the spectra above 10 mHz", float(rhat[f > 0.01].max())),
    )
    table = Table(f"{len(theta)} chains of {theta.shape[1]} draws", ("Measure", "Value"), rows)
    x, label = 1e3 * f, "Frequency [mHz]"
    panels = (
        Panel(
            (Curve("", x, eigenvalue),),
            "Smallest eigenvalue of the coherencies",
            label,
            xlog=True,
            ylog=True,
        ),
        Panel(
            (Curve("", x, rhat),), "Worst R-hat of the spectra", label, xlog=True, hlines=(1.05,)
        ),
    )
    figure = Figure(
        "Where the matrix is nearly singular, and where the chains disagree.", panels, 2
    )
    return Section("Why the full likelihood is hard", TEXT, tables=(table,), figures=(figure,))


def _rhat(values: np.ndarray) -> float:
    return float(rhat_and_ess(values)[0].max())
