"""Read a time series from Mojito, MojitoProcessor, netCDF, HDF5, NumPy or text files."""

from lisa_noise.readers import estimate
from lisa_noise.readers.reading import open_record, read, read_segments, record_days
from lisa_noise.readers.record import Record

__all__ = ["Record", "estimate", "open_record", "read", "read_segments", "record_days"]
