"""Write references.json, the responses to waves that `test_sky.py` compares with.

    pip install segwo==2.0.0 && python tests/simulate/make_references.py

Nothing here comes from this project: the orbits are lisaorbits', the links' response is segwo's,
TDI is pytdi's, and the Galactic frame is astropy's. The Galaxy is summed over HEALPix pixels.
"""

import json
from pathlib import Path

import healpy
import numpy as np
from astropy.coordinates import SkyCoord
from lisaorbits import KeplerianOrbits
from pytdi.michelson import X2_ETA, Y2_ETA, Z2_ETA
from scipy.integrate import quad_vec
from segwo.cov import construct_mixing_from_pytdi
from segwo.geometry import Geometry, lisa_links
from segwo.response import compute_isotropic_signal_cov, compute_strain2link

LINKS = [12, 23, 31, 13, 32, 21]
NSIDE = 32


def instrument(f, days):
    """segwo's geometry, and the matrix from the links to X, Y and Z."""
    orbits, t = KeplerianOrbits(), np.array(days) * 86400.0
    ltt = orbits.compute_ltt(t, LINKS)
    # segwo 2.0.0 lists each link as (receiver, emitter), but reads it as (emitter, receiver).
    geometry = Geometry(links=lisa_links()[:, ::-1], positions=orbits.compute_position(t), ltts=ltt)
    etas = [f"eta_{link}" for link in LINKS]
    return geometry, construct_mixing_from_pytdi(f, etas, [X2_ETA, Y2_ETA, Z2_ETA], ltt)


def background(f, days):
    geometry, tdi = instrument(f, days)
    return compute_isotropic_signal_cov(f, geometry, nside=NSIDE, mixings=tdi)


def foreground(f, days):
    """For a sky whose shares add up to 1."""
    longitude, latitude = healpy.pix2ang(NSIDE, np.arange(12 * NSIDE**2), lonlat=True)
    pixels = SkyCoord(longitude, latitude, unit="deg", frame="galactic")

    def density(distance):
        x, y, z = distance * pixels.cartesian.xyz.value
        radius = np.hypot(x - 7.2, y)
        bulge = np.exp(-(radius**2 + z**2) / 0.8**2) / (np.sqrt(np.pi) * 0.8) ** 3
        disc = np.exp(-radius / 2.5) / (2 * np.pi * 2.5**2) / np.cosh(z / 0.4) ** 2 / (2 * 0.4)
        return bulge / 4 + 3 * disc / 4

    shares = quad_vec(density, 0, 40, epsrel=1e-5)[0]
    geometry, tdi = instrument(f, days)
    links = compute_strain2link(f, pixels.icrs.dec.rad, pixels.icrs.ra.rad, geometry)
    waves = tdi[:, :, None] @ links
    return np.einsum("k,tfkip,tfkjp->tfij", shares / shares.sum() / 2, waves, waves.conj())


def entry(response, f, days):
    matrices = response(np.array(f), days)
    real, imaginary = (
        np.vectorize(lambda value: float(f"{value:.8g}"))(part).tolist()
        for part in (matrices.real, matrices.imag)
    )
    return {"f": f, "days": days, "re": real, "im": imaginary}


if __name__ == "__main__":
    references = {
        "background": entry(background, [1e-3, 0.01, 0.025, 0.05, 0.1, 0.2], [40, 100]),
        "foreground": entry(foreground, [3e-4, 2e-3], [30 + 365.25 * i / 9 for i in range(9)]),
    }
    Path(__file__).with_name("references.json").write_text(json.dumps(references) + "\n")
