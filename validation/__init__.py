"""Prove a noise estimate right or wrong: checks, reports, baselines and the command line."""
