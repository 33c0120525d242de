"""Samplers. Each module has `sample(mode, bins, settings)`, and is imported only when chosen."""

from importlib import import_module

from lisa_noise.inference.likelihood import Binned
from lisa_noise.inference.mode import Mode
from lisa_noise.inference.samplers.chains import Chains
from lisa_noise.settings import FitSettings


def sample(mode: Mode, bins: Binned, settings: FitSettings) -> Chains:
    """Draw from the posterior of `mode.model` with the sampler that `settings` names."""
    return import_module(f"{__name__}.{settings.sampler}").sample(mode, bins, settings)
