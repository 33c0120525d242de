"""Options that several commands share. Their defaults live in the settings classes, and are only quoted here."""

from argparse import ArgumentParser

SCENARIO = ("days", "start_day", "orbits", "fidelity", "tdi")


def add_config(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", metavar="FILE.toml", help="any of these options, and the finer settings"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="of every random draw (0)")


def add_cluster(parser: ArgumentParser) -> None:
    """Where parallel work runs."""
    group = parser.add_argument_group("cluster")
    group.add_argument(
        "--scheduler", metavar="ADDRESS", help="of a Dask cluster (a local one, on 127.0.0.1)"
    )
    group.add_argument(
        "--workers", type=int, metavar="N", help="of the local cluster (one per core)"
    )


def add_orbits(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--orbits",
        metavar="NAME",
        help="esa-trailing, esa-leading, keplerian, constant, or a folder of three OEM files "
        "(esa-trailing if it can be had, else keplerian)",
    )


def add_scenario(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("simulation")
    group.add_argument("--days", type=float, help="length of the record (7)")
    group.add_argument(
        "--start-day", type=float, metavar="DAY", help="counted from the orbits' first epoch (30)"
    )
    add_orbits(group)  # type: ignore[arg-type]
    group.add_argument(
        "--fidelity",
        choices=("fast", "full", "spectral"),
        help="lisainstrument without laser noise, the paper's whole chain, or draws from the covariance (fast)",
    )
    group.add_argument(
        "--tdi", choices=("2", "1.5"), help="generation of the Michelson variables (2)"
    )


def add_data(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("data")
    group.add_argument(
        "--start", type=float, metavar="DAY", help="counted from the record's first sample (0)"
    )
    group.add_argument("--stop", type=float, metavar="DAY", help="likewise (its end)")
    group.add_argument(
        "--segment-days",
        type=float,
        metavar="DAYS",
        help="a longer record is fitted in segments (7)",
    )
    group.add_argument(
        "--dt", type=float, metavar="SECONDS", help="between samples, if the file holds no times"
    )
    group.add_argument(
        "--channels", metavar="X,Y,Z", help="which of the file's channels, in this order"
    )


def add_fit(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("fit")
    group.add_argument("--model", choices=("matrix", "akima"), help="akima is the paper's (matrix)")
    group.add_argument(
        "--likelihood", choices=("full", "blocked"), help="blocked needs the akima model (full)"
    )
    group.add_argument(
        "--sampler",
        choices=("nuts", "eryn", "laplace"),
        help="laplace is the quick one (nuts; eryn if blocked)",
    )
    group.add_argument(
        "--basis", choices=("xyz", "aet"), help="of the result (the data's own channels)"
    )
    group.add_argument("--fmin", type=float, metavar="HZ", help="lower end of the band (1e-4)")
    group.add_argument("--fmax", type=float, metavar="HZ", help="upper end of the band (0.1)")
