"""A simulation's Gaussian noises: the spectrum of each, where it enters, and how it changes."""
