import subprocess
import sys
import tomllib
from dataclasses import asdict

import numpy as np
import pytest
import tomli_w
from pydantic import TypeAdapter

from lisa_noise import InputError
from simulate import Bump, Gap, Glitch, Injections, Noise, Scenario, Tone


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"days": 0}, "days is 0"),
        ({"days": float("nan")}, "days is nan"),
        ({"days": 5000}, "to 731"),
        ({"days": 0.001}, "43 samples"),
        ({"days": 700, "dt": 0.25}, "241,920,000 samples"),
        ({"start_day": -1}, "start_day"),
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"fidelity": "best"}, "'fast', 'full', 'spectral'"),
        ({"tdi": "3"}, "tdi is '3'"),
        ({"fidelity": "full", "dt": 1.1}, "multiples of 0.25"),
        ({"extended_precision": True}, "needs fidelity 'full'"),
        ({"arms": 7.0}, "Set orbits"),
        ({"orbits": "keplerian", "arms": 2.5e9}, "1 to 30 s"),
        ({"orbits": "keplerian", "arms": (8, 8, 8)}, "need orbits 'constant'"),
        ({"orbits": "constant", "arms": (2, 2, 8)}, "triangle"),
        ({"inject": Injections(lines=[Tone(0.15)])}, "frequency is 0.15"),
        ({"inject": Injections(glitches=[Glitch(day=33)])}, "counted from the first sample"),
    ],
)
def test_a_bad_setting_is_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        Scenario(**settings)


def test_bad_levels_are_named():
    with pytest.raises(InputError, match="oms has 3 values"):
        Noise(oms=(1e-12,) * 3)
    with pytest.raises(InputError, match=r"oms is 7\.9,"):
        Noise(oms=7.9)


def test_unequal_levels_are_seeded_and_in_range():
    factors = np.array(Noise.unequal(3).per_link) / Noise().per_link
    assert len(np.unique(factors)) == 12
    assert np.all((factors >= 0.8) & (factors <= 1.25))
    assert Noise.unequal(3) == Noise.unequal(3) != Noise.unequal(4)


@pytest.mark.parametrize(
    ("fidelity", "fmax", "dt"), [("fast", 0.1, 2), ("fast", 0.2, 1), ("spectral", 0.2, 2)]
)
def test_a_wider_band_samples_faster(fidelity, fmax, dt):
    assert Scenario(fidelity=fidelity).for_band(fmax).dt == dt


def test_a_band_out_of_reach_is_refused():
    with pytest.raises(InputError, match=r"0 to 0\.5 Hz"):
        Scenario(fidelity="full").for_band(1.0)


def test_a_scenario_survives_toml():
    inject = Injections(bumps=[Bump()], gaps=[Gap(1, 50)])
    scenario = Scenario(orbits="constant", arms=(8, 8.1, 8.2), noise=Noise.unequal(), inject=inject)
    assert (
        TypeAdapter(Scenario).validate_python(tomllib.loads(tomli_w.dumps(asdict(scenario))))
        == scenario
    )


def test_settings_load_no_numerical_library():
    code = "import sys, simulate; simulate.Scenario(); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
