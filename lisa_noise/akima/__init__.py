"""The paper's model: Akima splines and inverse Lorentzians, under the blocked or the full likelihood."""

from lisa_noise.akima.inference import infer

__all__ = ["infer"]
