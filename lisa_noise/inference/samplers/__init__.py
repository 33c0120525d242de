"""Samplers. Each module has `sample(mode, bins, settings)`, and is imported only when chosen."""

from importlib import import_module

from lisa_noise.inference.likelihood import Binned
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.settings import FitSettings


def sample(mode: Mode, bins: Binned, settings: FitSettings, alike: Chains | None = None) -> Chains:
    """Draw from the posterior of `mode.model` with the sampler that `settings` names.

    `alike` are draws from nearly the same posterior, from which `laplace` takes its narrowing.
    """
    sampler = import_module(mode.model.spectral.own_sampler or f"{__name__}.{settings.sampler}")
    if settings.sampler == "laplace" and alike is not None and alike.narrowing is not None:
        return sampler.sample(mode, bins, settings, alike.narrowing)
    return sampler.sample(mode, bins, settings)
