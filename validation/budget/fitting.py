"""The quick fits that a validation makes of each stretch, beside the estimate under test."""

from dataclasses import replace
from typing import Any

import numpy as np

import lisa_noise
from lisa_noise.conditioning import Conditioned
from lisa_noise.constants import DAY
from lisa_noise.models.instrument.model import InstrumentModel
from simulate.response import Response


def is_physical(estimate: object) -> bool:
    """Whether `estimate` is a fit of the instrument model."""
    model = estimate.model if isinstance(estimate, lisa_noise.Fit) else None
    return model is not None and isinstance(model.spectral, InstrumentModel)


def instrument_of(fit: lisa_noise.Fit) -> InstrumentModel:
    """The model that a fit of the instrument holds."""
    assert fit.model is not None and isinstance(fit.model.spectral, InstrumentModel)
    return fit.model.spectral


def physical_fit(data: Conditioned, response: Response | None) -> lisa_noise.Fit:
    """Fit the instrument model to one stretch. Without any arms, it fits those too."""
    if response is not None:
        data = replace(data, light_travel_times=response.light_travel_times)
    with np.errstate(invalid="ignore"):  # the checks report a fit that has turned indefinite
        return quick_fit(data, model="instrument")


def quick_fit(data: Conditioned, **options: Any) -> lisa_noise.Fit:
    """Fit `data` in their band, as one time slice and with Laplace's approximation."""
    fmin, fmax = data.band
    days = data.duration / DAY
    return lisa_noise.fit(data, sampler="laplace", fmin=fmin, fmax=fmax, slice_days=days, **options)
