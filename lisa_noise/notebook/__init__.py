"""What people ask of a finished fit: plots, a summary, comparisons, tables, noise and SNRs.

Each is a method of `Fit`.
"""
