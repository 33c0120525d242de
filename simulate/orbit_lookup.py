"""From a scenario's `orbits` to a table: by name, from files, or by download."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

import platformdirs

from lisa_noise.errors import InputError
from lisa_noise.instrument.links import NOMINAL_ARM
from simulate import orbits
from simulate.scenario import Scenario

ESA_FOLDERS = {"esa-trailing": "mida-20deg", "esa-leading": "mida+20deg"}  # in ESA's repository
ESA_VERSION = "2.0.0"
ESA_PATH = "v2.0/crema_2p0/tcb_time_scale"
FOLDER_VARIABLE = "LISA_NOISE_ORBITS"
DEFAULT_PATIENCE = 5.0  # for a download when the user named no orbits [s]
NAMED_PATIENCE = 60.0  # and when nothing may take their place [s]

logger = logging.getLogger(__name__)


class OrbitsUnavailableError(InputError):
    """ESA's files are not here and could not be fetched."""


def resolve(scenario: Scenario) -> tuple[Scenario, orbits.OrbitTable, tuple[str, ...]]:
    """The scenario with its orbits named, their table, and anything the user must be told."""
    if scenario.orbits is not None:
        return scenario, _table(scenario), ()
    try:
        files = _esa_files("esa-trailing", DEFAULT_PATIENCE)
    except OrbitsUnavailableError as error:
        scenario = replace(scenario, orbits="keplerian")
        notice = f"This run uses Keplerian orbits in place of ESA's. {error}"
        return scenario, _table(scenario), (notice,)
    return replace(scenario, orbits="esa-trailing"), orbits.from_oem(files), ()


def _table(scenario: Scenario) -> orbits.OrbitTable:
    name, arms = str(scenario.orbits), scenario.arms or NOMINAL_ARM
    if name == "constant" or isinstance(arms, tuple):
        return orbits.constant(arms)
    if name == "keplerian":
        return orbits.keplerian(arms)
    if name in ESA_FOLDERS:
        return orbits.from_oem(_esa_files(name, NAMED_PATIENCE))
    folder = Path(name).expanduser()
    if folder.is_file():
        return orbits.from_lisaorbits_file(folder)
    if not (name and folder.is_dir()):
        raise InputError(
            f"orbits is {name!r}, but {', '.join(ESA_FOLDERS)}, keplerian, constant or a folder "
            "of OEM files or a lisaorbits file is needed."
        )
    files = _oem_files(folder)
    if len(files) != 3:
        raise InputError(
            f"{folder} holds {len(files)} OEM files, but three are needed, one per spacecraft."
        )
    return orbits.from_oem(files)


def _oem_files(folder: Path) -> list[Path]:
    """By name, which is the order of the spacecraft. ESA has used .oem and .oem1 to .oem3."""
    return sorted(
        file
        for file in folder.glob("*.oem*", case_sensitive=False)
        if not file.name.startswith(".")
    )


def _esa_files(name: str, patience: float) -> list[Path]:
    root = os.environ.get(FOLDER_VARIABLE)
    folder = Path(root, name).expanduser() if root else _download_folder(name)
    if not root and len(_oem_files(folder)) != 3:
        _download(name, patience)
    files = _oem_files(folder)
    if len(files) != 3:
        raise OrbitsUnavailableError(
            f"The {name} orbits need three OEM files in {folder}, which holds {len(files)}. "
            f"Check {FOLDER_VARIABLE}."
        )
    return files


def _download_folder(name: str) -> Path:
    """Where lisaorbits keeps what it has downloaded."""
    return platformdirs.user_cache_path("lisaorbits") / ESA_PATH / ESA_FOLDERS[name]


def _download(name: str, patience: float) -> None:
    """Have lisaorbits fetch the files, in a thread that we can leave: it takes no time-out."""
    logger.info("Downloading ESA's %s orbits", name)
    fetch = orbits.import_lisaorbits().OEMOrbits.from_included
    outcome: SimpleQueue[str] = SimpleQueue()

    def attempt() -> None:
        try:
            fetch(name, version=ESA_VERSION)
            outcome.put("")
        except Exception as error:  # reported below, from the caller's thread
            outcome.put(type(error).__name__)

    Thread(target=attempt, daemon=True).start()
    try:
        failure = outcome.get(timeout=patience)
    except Empty:
        failure = f"no answer in {patience:g} s"
    if failure and len(_oem_files(_download_folder(name))) != 3:
        raise OrbitsUnavailableError(
            f"The {name} orbits could not be downloaded ({failure}). "
            f"Set {FOLDER_VARIABLE} to a folder that holds {name}/ with their three OEM files."
        )
