"""Options that several commands share. Their defaults live in the settings, and are quoted here."""

from argparse import ArgumentParser, _ActionsContainer

# Flags, and the keys of the table [inject] that they stand for.
INJECTIONS = {"glitches": "pathfinder_glitches", "gaps": "scheduled_gaps", "mission": "mission"}
SIMULATION_ONLY = ("days", "start_day", "fidelity", *INJECTIONS)
ORBITS = (
    "esa-trailing, esa-leading, keplerian, constant, a folder of OEM files or a lisaorbits file"
)


def add_config(parser: ArgumentParser) -> None:
    """The settings file, and the seed."""
    add = parser.add_argument
    add("--config", metavar="FILE.toml", help="any of these options, and the finer settings")
    add("--seed", type=int, metavar="N", help="of every random draw (0)")


def add_cluster(parser: ArgumentParser) -> None:
    """Where parallel work runs."""
    add = parser.add_argument_group("cluster").add_argument
    add("--scheduler", metavar="ADDRESS", help="of a Dask cluster (a local one, on 127.0.0.1)")
    add("--workers", type=int, metavar="N", help="of the local cluster (one per core)")


def add_orbits(
    parser: _ActionsContainer, default: str = "esa-trailing if it can be had, else keplerian"
) -> None:
    """The orbits of a simulation, or of the user's data."""
    parser.add_argument("--orbits", metavar="NAME|FOLDER|FILE", help=f"{ORBITS} ({default})")


def add_scenario(parser: ArgumentParser) -> None:
    """What is simulated."""
    group = parser.add_argument_group("simulation")
    add = group.add_argument
    add("--days", type=float, help="length of the record (7)")
    add("--start-day", type=float, metavar="DAY", help="counted from the orbits' first epoch (30)")
    add_orbits(group)
    add(
        "--fidelity",
        choices=("fast", "full", "spectral"),
        help="lisainstrument without laser noise, the paper's whole chain, or draws from the "
        "covariance (fast)",
    )
    add("--tdi", choices=("2", "1.5"), help="generation of the Michelson variables (2)")
    add("--glitches", action="store_true", help="draw them from LISA Pathfinder's population")
    add("--gaps", action="store_true", help="draw them from the mission's schedule")
    add(
        "--mission",
        action="store_true",
        help="a year of spectral data with both, the foreground, drifts and steps",
    )


def add_data(parser: ArgumentParser) -> None:
    """Which part of a record is used, and how it is read."""
    add = parser.add_argument_group("data").add_argument
    add("--start", type=float, metavar="DAY", help="counted from the record's first sample (0)")
    add("--stop", type=float, metavar="DAY", help="likewise (its end)")
    add(
        "--segment-days",
        type=float,
        metavar="DAYS",
        help="make a separate fit of each such segment (one fit of the whole record)",
    )
    add("--dt", type=float, metavar="SECONDS", help="between samples, if the file holds no times")
    add("--channels", metavar="X,Y,Z", help="which of the file's channels, in this order")


def add_fit(parser: ArgumentParser) -> None:
    """The model, the sampler and the band."""
    add = parser.add_argument_group("fit").add_argument
    add(
        "--model",
        choices=("matrix", "instrument", "akima"),
        help="the agnostic model, the physical one, or the paper's (matrix)",
    )
    add("--background", action="store_true", help="add one to the instrument model")
    add("--likelihood", choices=("full", "blocked"), help="blocked needs the akima model (full)")
    add(
        "--sampler",
        choices=("nuts", "eryn", "laplace"),
        help="laplace is the quick one (nuts; eryn if blocked)",
    )
    add("--basis", choices=("xyz", "aet"), help="of the result (the data's own channels)")
    add("--fmin", type=float, metavar="HZ", help="lower end of the band (1e-4)")
    add("--fmax", type=float, metavar="HZ", help="upper end of the band (0.1)")
    add("--no-transients", action="store_true", help="leave glitches and bad samples in the data")
