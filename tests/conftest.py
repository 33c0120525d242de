"""No test may download orbits: without a folder of ESA's, they run on Keplerian ones."""

import os
import tempfile

os.environ.setdefault("LISA_NOISE_ORBITS", tempfile.gettempdir() + "/no-lisa-orbits")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the tests already fill the cores
