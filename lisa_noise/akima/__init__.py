"""The paper's model: Akima splines and inverse Lorentzians. docs/paper.md describes it."""
