"""The paper's model: Akima splines and inverse Lorentzians. docs/paper.md describes it."""

from lisa_noise.akima.inference import infer

__all__ = ["infer"]
