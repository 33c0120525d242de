"""LISA's physics, which the simulator and the instrument model share.

The agnostic models never import it. Every function takes numpy and JAX arrays alike, so that it
can be differentiated with respect to the arms. Spectra are one-sided and in fractional frequency.
"""
