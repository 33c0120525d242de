"""Where to start the optimiser, so that it finds the best mode of an Akima posterior."""

from dataclasses import replace

import numpy as np
import scipy.sparse

from lisa_noise.akima.blocks import Block
from lisa_noise.akima.model import akima_of
from lisa_noise.bins import Bins
from lisa_noise.inference.mode import Mode, find_mode
from lisa_noise.inference.quasi_newton import FIRST_RUNS
from lisa_noise.models.interface import Model
from lisa_noise.models.prior import Penalty

ROUGHLY = len(FIRST_RUNS) + 1  # runs of the optimiser, for a mode that is only a start
# Further starts for a PSD have f_low and f_high nearer to the null, and farther [prior sigma].
REACHES = (-0.8, 0.5)
# Towards the full likelihood: the white floor that is added to each channel, over its power, and
# the precision with which the channels' splines are tied.
PATH = ((1e-2, 1e6), (1e-4, 1e6), (0, 1e6), (0, 3e4), (0, 1e3))
# Channels "nearly cancel" if their powers agree within this factor, and their quietest combination
# has less than this share of that power.
LIKE_POWER, CANCELLED = 4.0, 0.01


def log_posterior(mode: Mode) -> float:
    """At the mode, up to a constant. The priors are unit normals."""
    return mode.log_likelihood - mode.theta @ mode.theta / 2


def psd_mode(block: Block) -> Mode:
    """The best of a few starts: tapers that span the gaps between nulls make a lower mode."""
    spectral, starts = akima_of(block.model), [block.model.start]
    for reach in REACHES if len(spectral.orders) else ():
        starts.append(block.model.start.copy())
        null_parameters = starts[-1][len(spectral.knots) :].reshape(-1, 4)
        null_parameters[:, 2:] = -reach, reach
    models = (replace(block.model, start=start) for start in starts)
    best = max(
        (find_mode(one, block.bins, iterations=ROUGHLY) for one in models), key=log_posterior
    )
    return find_mode(best.model, block.bins)


def stiff_knots(knots: np.ndarray, bins: Bins) -> int:
    """How many knots, from the lowest ghost up, lie where the channels nearly cancel."""
    piece = np.searchsorted(knots, np.log(bins.f))
    for knot in np.unique(piece):
        power = np.tensordot(bins.weight * (piece == knot), bins.power.joined(), 1)
        level = np.diag(power).real
        alike = level.max() < LIKE_POWER * level.min()
        if not (alike and np.linalg.eigvalsh(power)[0] < CANCELLED * level.min()):
            return 0 if knot == piece[0] else int(knot)
    return len(knots)


def full_start(model: Model, bins: Bins) -> Model:
    """Take `model` from no coherence to matrices that are singular to one part in 1e6.

    The data first get a white floor, which is lowered. Knots that followed each channel's own noise
    on the way would block the last steps, by hundreds of nats, so the channels' splines are held
    parallel there until the end.
    """
    spectral, power = akima_of(model), bins.power
    stiff = stiff_knots(spectral.knots, bins)
    psds, real, imaginary = (index[:, :stiff] for index in spectral.knot_indices())
    values = spectral.physical(model.start)
    values[psds] = values[psds].mean(axis=0)
    theta = spectral.sampled(values)
    # The ties are on the slopes of each spline's distance from the mean of its kind.
    unit = np.diag(spectral.high - spectral.low) / np.sqrt(2 * np.pi)  # of a knot's value, by theta
    distances = [unit[index] - unit[index].mean(axis=0) for index in (psds, real)]
    rows = np.diff(np.concatenate([*distances, unit[imaginary]]), axis=1).reshape(-1, len(theta))
    for floor, tie in PATH:
        raised = power._replace(re=power.re * (1 + floor * np.eye(spectral.channels)[..., None]))
        ties = Penalty(scipy.sparse.csr_array(rows), np.ones((len(rows), 1)), np.array([tie]))
        tied = replace(model, start=theta, prior=replace(model.prior, penalty=ties))
        theta = find_mode(tied, bins._replace(power=raised), iterations=ROUGHLY).theta
    return replace(model, start=theta)
