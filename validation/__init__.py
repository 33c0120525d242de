"""Prove a noise estimate right or wrong: checks, reports, baselines, calibration and the command line."""
