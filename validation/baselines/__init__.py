"""Baselines: what a run leaves to be compared with, the file that holds it, and the comparison."""
