"""Read a time series from Mojito L1, MojitoProcessor's output, plain HDF5, .npy, .npz or a text table."""

from lisa_noise.readers.reading import read, read_segments, record_days

__all__ = ["read", "read_segments", "record_days"]
