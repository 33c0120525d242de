"""The matrix model: splines and null factors for the whole spectral matrix at once."""
