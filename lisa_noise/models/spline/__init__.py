"""The default model: splines and null factors for the whole spectral matrix (docs/method.md).

Read `parameters`, `formula` and `prior` first. `builder` starts a model and lets it grow.
"""
