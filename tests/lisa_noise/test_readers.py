"""Every format, however it was saved, gives the same series or a message that names the cause."""

import tracemalloc

import h5py
import numpy as np
import pytest
import xarray

from lisa_noise import InputError
from lisa_noise.basis import rotate_series
from lisa_noise.conditioning import decimation, prepare
from lisa_noise.constants import DAY
from lisa_noise.readers import open_record, read, read_segments, record, record_days
from lisa_noise.series import TimeSeries, segment_bounds

LASER = 2.816e14
VALUES = np.random.default_rng(0).standard_normal((3, 200)) * [[1e-21], [2e-21], [3e-21]]
TIMES = 1000.0 + 2.5 * np.arange(200)
XYZ = dict(zip("XYZ", VALUES, strict=True))


def assert_clean(series, channels=("X", "Y", "Z"), t0=1000.0):
    np.testing.assert_allclose(series.values, VALUES, rtol=1e-15)
    assert (series.dt, series.t0, series.channels, series.window) == (2.5, t0, channels, None)


def write_mojito(path, values, dt, flags=None):
    with h5py.File(path, "w") as file:
        file.attrs["laser_frequency"] = LASER
        file.create_group("tdis/sampling").attrs.update(t0=1000.0, dt=dt, size=values.shape[1])
        for name, row in zip("XYZAET", [*values, *values[::-1]], strict=True):
            file[f"tdis/{name}2"] = row * LASER
        if flags is not None:
            file["tdis/tdi_flags"] = flags
    return path


def write_hdf5(path, arrays, **attributes):
    with h5py.File(path, "w") as file:
        file.update(arrays)
        file.attrs.update(attributes)
    return path


def table(separator=",", header="time,X,Y,Z", times=TIMES, cell=repr):
    rows = [separator.join(cell(float(x)) for x in row) for row in zip(times, *VALUES, strict=True)]
    return [header.replace(",", separator), *rows]


def read_text(tmp_path, lines, **options):
    path = tmp_path / "data.txt"
    path.write_bytes("\n".join([*lines, ""]).encode())
    return read(path, **options)


def test_mojito_is_read_in_fractional_frequency_with_flags_as_gaps(tmp_path):
    assert_clean(read(write_mojito(tmp_path / "a.h5", VALUES, 2.5)))
    flags = np.arange(200) // 10 == 3
    series = read(
        write_mojito(tmp_path / "b.h5", VALUES, 2.5, flags.astype("i1")), channels=["e", "A2"]
    )
    assert series.channels == ("E", "A")
    np.testing.assert_allclose(series.values, np.where(flags, np.nan, VALUES[1:]), rtol=1e-15)


def test_a_time_range_counts_days_from_the_first_sample(tmp_path):
    path = write_mojito(tmp_path / "a.h5", VALUES, DAY / 10)
    series = read(path, start=2, stop=5.5)
    np.testing.assert_allclose(series.values, VALUES[:, 20:55], rtol=1e-15)
    assert (series.t0, record_days(path)) == (1000 + 2 * DAY, 20)
    for bad in (
        {"stop": 21},
        {"start": -1},
        {"start": 3, "stop": 2},
        {"start": np.nan},
        {"stop": np.inf},
    ):
        with pytest.raises(InputError, match="runs from day 0 to day 20"):
            read(path, **bad)


def test_segments_cover_the_record_once(tmp_path):
    parts = list(read_segments(write_mojito(tmp_path / "a.h5", VALUES, DAY / 10), days=6))
    assert [(part.t0 - 1000, part.size) for part in parts] == [
        (0, 60),
        (6 * DAY, 60),
        (12 * DAY, 80),
    ]
    np.testing.assert_allclose(np.hstack([part.values for part in parts]), VALUES, rtol=1e-15)
    assert segment_bounds(1, 12, 7) == [(1, 8), (8, 12)]
    with pytest.raises(InputError, match="positive"):
        segment_bounds(0, 7, 0)


STRUCTURED = np.rec.fromarrays([TIMES, *VALUES], names="t,X,Y,Z")


@pytest.mark.parametrize(
    ("arrays", "attributes"),
    [
        ({"t": TIMES, **XYZ}, {}),
        (
            {"tdi/x": VALUES[0], "tdi/y": VALUES[1], "tdi/z": VALUES[2], "arms": np.ones(6)},
            {"dt": 2.5, "t0": 1000},
        ),
        ({"data": VALUES, "dt": 2.5, "t0": 1000.0}, {}),
        ({"data": VALUES.T, "time": TIMES}, {}),
        ({"data": VALUES[::-1]}, {"fs": 0.4, "t0": 1000, "channels": ["Z", "Y", "X"]}),
        ({"obs/tdi": STRUCTURED[:, None]}, {}),
        ({"table": np.column_stack([TIMES, *VALUES])}, {}),
        ({**XYZ, "meta/dt": 2.5, "meta/t0": 1000, "orbits/t": np.arange(5.0)}, {}),
        ({**XYZ, "t": TIMES, "orbits/t": 7 * TIMES, "orbits/position": np.ones((5, 3, 3))}, {}),
        (
            {
                f"{name}/{key}": row
                for name in XYZ
                for key, row in (("t", TIMES), (name, XYZ[name]))
            },
            {},
        ),
    ],
)
def test_plain_hdf5_and_npz_layouts(tmp_path, arrays, attributes):
    assert_clean(read(write_hdf5(tmp_path / "a.h5", arrays, **attributes)))
    np.savez(tmp_path / "a.npz", **arrays, **attributes)
    assert_clean(read(tmp_path / "a.npz"))


def test_npy_needs_a_time_column_or_dt(tmp_path):
    path = tmp_path / "a.npy"
    for array in (np.vstack([TIMES, VALUES]), np.vstack([TIMES, VALUES]).T, STRUCTURED):
        np.save(path, array)
        assert_clean(read(path))
        assert_clean(read(path, dt=2.5))
    np.save(path, VALUES)
    assert_clean(read(path, dt=2.5), t0=0.0)
    assert_clean(read(path, dt=2.5, channels=list("AET")), tuple("AET"), t0=0.0)
    with pytest.raises(InputError, match="Give dt"):
        read(path)


def test_a_channel_with_a_steep_trend_is_not_taken_for_time(tmp_path):
    np.save(tmp_path / "a.npy", VALUES + 1e-15 * np.arange(200))
    assert read(tmp_path / "a.npy", dt=2.5).channels == ("X", "Y", "Z")
    with pytest.raises(InputError, match="Give dt"):
        read(tmp_path / "a.npy")


def test_channel_t_is_not_taken_for_time(tmp_path):
    aet = dict(zip("AET", VALUES, strict=True))
    assert_clean(read(write_hdf5(tmp_path / "a.h5", aet, dt=2.5, t0=1000.0)), tuple("AET"))
    assert_clean(read(write_hdf5(tmp_path / "b.h5", aet | {"t": TIMES})), tuple("AET"))
    for header in ("t,A,E,T", "t,a,e,t", "T,A,E,T"):
        assert_clean(read_text(tmp_path, table(header=header)), tuple("AET"))


def test_strain_with_its_spacing_on_the_dataset(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("strain/Strain", data=VALUES[0]).attrs.update(
            Xspacing=1 / 4096, Xstart=1e9
        )
        file["quality/simple/DQmask"] = np.ones(4)
    series = read(tmp_path / "a.h5")
    assert (series.channels, series.dt, series.t0, series.size) == (("Strain",), 1 / 4096, 1e9, 200)


TEXTS = {
    "commas": table(),
    "semicolons": table(";"),
    "tabs": table("\t"),
    "bars": table(" | "),
    "aligned": ["  " + line for line in table("   ")],
    "decimal commas": table(";", cell=lambda x: repr(x).replace(".", ",")),
    "fortran exponents": table(" ", cell=lambda x: f"{x:.17e}".replace("e", "D")),
    "crlf": [line + "\r" for line in table()],
    "byte order mark": table(header="\ufefftime,X,Y,Z"),
    "letter case": table(header="TIME,x,y,z"),
    "units": table(" ", header="# Time [s],X2 [1],Y2 [1],Z2 [1]"),
    "quotes": table(header='"time","X","Y","Z"', cell=lambda x: f'"{x!r}"'),
    "title": ["LISA run 7, second try", "2027", "", *table()],
    "comments": ["# made, by, a, script", *table()[:50], "# pause", "", *table()[50:], "# end"],
    "comment, no header": ["# noise only test run", *table(" ")[1:]],
    "no header": table()[1:],
    "units row": [table()[0], "s,1,1,1", *table()[1:]],
    "trailing separator": [line + "," for line in table()],
    "notes": [table()[0] + ",note", *(line + ",all well" for line in table()[1:])],
    "numbers in the title": ["Run 7 of 12 in 2027", *table(" ")],
    "pandas index": [f"{i - 1 if i else ''},{line}" for i, line in enumerate(table())],
    "time last": [",".join([*line.split(",")[1:], line.split(",")[0]]) for line in table()],
    "ms": table(header="time_ms,X,Y,Z", times=TIMES * 1000),
    "milliseconds": table(header="GPS time (milliseconds),X,Y,Z", times=TIMES * 1000),
    "times as the pandas index": table(header=",X,Y,Z"),
    "banner": ["#" * 30, *table(), "#" * 30],
}


@pytest.mark.parametrize("name", TEXTS)
def test_text_reads_as_the_clean_table(tmp_path, name):
    assert_clean(read_text(tmp_path, TEXTS[name]))


def test_text_with_dates(tmp_path):
    stamps = np.datetime64("1970-01-01") + (TIMES * 1000).astype("timedelta64[ms]")
    lines = [
        f"{stamp},{line.split(',', 1)[1]}" for stamp, line in zip(stamps, table()[1:], strict=True)
    ]
    assert_clean(read_text(tmp_path, ["date,X,Y,Z", *lines]))


@pytest.mark.parametrize(
    ("times", "dt"),
    [
        (np.round(np.arange(200) / 3, 2), 1 / 3),
        ((6e5 + 0.7 * np.arange(200)).astype(np.float32), 0.7),
        (1.4e9 + 2 * np.arange(200) + np.random.default_rng(1).uniform(-0.01, 0.01, 200), 2.0),
    ],
)
def test_rounding_jitter_gives_the_exact_step(tmp_path, times, dt):
    series = read_text(tmp_path, table(times=times))
    assert (series.dt, series.size) == (dt, 200)


def test_missing_rows_and_empty_cells_are_gaps(tmp_path):
    lines = table()
    lines[5] = f"{TIMES[4]},,nan,NA"
    series = read_text(tmp_path, lines[:21] + lines[22:61] + lines[161:])
    expected = VALUES.copy()
    expected[:, [4, 20, *range(60, 160)]] = np.nan
    np.testing.assert_array_equal(series.values, expected)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "no row of numbers"),
        (table()[:2], "too few"),
        (table()[:10] + table()[9:], "data row 10, but it must rise"),
        (table(times=TIMES + (TIMES > 1200) * 1.2), "not evenly spaced: data row 82"),
        ([*table()[:7], "1015.0,1,oops,3", *table()[8:]], "row 7 has 'oops' in Y"),
        ([table()[0], "about 1000,1,2,3", *table()[2:]], "row 1 has 'about 1000' in time"),
        (table(header="time [fortnights],X,Y,Z"), "fortnights"),
        (table(header="date,X,Y,Z", times=49_000 + TIMES / DAY), "may count days"),
        (table(header="t [yr],X,Y,Z"), "'yr'"),
        (table(header="time_years,X,Y,Z"), "'years'"),
        (table(header="frequency,X,Y,Z"), "samples in time"),
        (table(header="index,X,Y,Z", times=np.arange(200)), "Give dt"),
        ([*table()[:7], "#VALUE!,1,2,3", *table()[8:]], "row 7 has '#VALUE!' in time"),
        ([*table()[:7], "#####,1,2,3", *table()[8:]], "row 7 has '#####' in time"),
        ([*table(), "#N/A,1,2,3"], "row 201 has no time"),
        (["t,X", "oops,1.5", "2,1.5", "3,1.5"], "row 1 has 'oops' in t"),
        (["date,X", "2035-01-01,1", "2035-01-32,2"], "row 2 has '2035-01-32' in date"),
        ([*table()[:7], "1015.0,1,2,3,4", *table()[8:]], "line 8"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, lines)


def test_a_missing_truncated_or_foreign_file_is_named(tmp_path):
    np.save(tmp_path / "a.npy", VALUES)
    np.savez(tmp_path / "a.npz", t=TIMES, **XYZ)
    for path in (
        write_mojito(tmp_path / "a.h5", VALUES, 2.5),
        tmp_path / "a.npy",
        tmp_path / "a.npz",
    ):
        path.write_bytes(path.read_bytes()[:3000])
        with pytest.raises(InputError, match=f"{path.name}: it is truncated"):
            read(path)
    (tmp_path / "image").write_bytes(b"\xff\xd8\xff" * 100)
    np.save(tmp_path / "pickled.npy", np.array([{}, {}]))
    np.save(tmp_path / "complex.npy", VALUES + 1j)
    write_hdf5(tmp_path / "short.h5", XYZ | {"Z": VALUES[2, :50]}, dt=2.0)
    write_hdf5(tmp_path / "step.h5", XYZ, dt=3.0)
    messages = {
        "absent": "does not exist",
        "": "folder",
        "image": "UTF-8",
        "pickled.npy": "objects",
    }
    messages |= {
        "complex.npy": "real samples",
        "short.h5": "Z has 50 samples",
        "step.h5": "dt is given as 2",
    }
    for name, message in messages.items():
        with pytest.raises(InputError, match=message):
            read(tmp_path / name, dt=2.0)


def test_fast_data_are_decimated_in_pieces_without_the_laser_residual(tmp_path, monkeypatch):
    monkeypatch.setattr(decimation, "PIECE", 1 << 13)
    t = np.arange(400_000) / 4
    slow = np.sin(2 * np.pi * np.outer([1e-4, 0.03, 0.1], t))
    loud = 1e6 * np.cos(
        2 * np.pi * (np.arange(len(t)) * 63 % 128) / 128
    )  # 1.97 Hz would alias to 31 mHz
    path = write_mojito(tmp_path / "a.h5", slow + loud, 0.25)
    tracemalloc.start()
    series = read(path, fmax=0.1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < slow.nbytes / 4
    assert series.dt == 2.0
    first = round((series.t0 - 1000) * 4)
    np.testing.assert_allclose(series.values, slow[:, first::8][:, : series.size], atol=1e-8)
    assert series.size > 50_000 - 50
    with pytest.raises(InputError, match=r"usable band is .* to 0\.12 Hz"):
        prepare(series, 1e-4, 0.2)
    assert read(path).dt == 0.25
    monkeypatch.setattr(record, "MAX_VALUES", 1_000_000)
    assert read(path).dt == 2.0


def test_a_record_past_the_limit_is_refused_before_it_is_read(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("X", shape=(10**11,), dtype="f8", chunks=(1000,)).attrs["dt"] = 2.0
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / "a.h5")
    assert read(tmp_path / "a.h5", start=100, stop=101).size == 43200
    with pytest.raises(InputError, match="limit"):
        read_text(tmp_path, table(times=TIMES + (TIMES > 1200) * 2.5e11))


def test_time_series_takes_masks_as_gaps_and_refuses_what_it_cannot_hold():
    assert np.isnan(TimeSeries(np.ma.masked_greater([1, 5, 2], 4), 1.0).values).tolist() == [
        [False, True, False]
    ]
    for values, options, message in [
        (VALUES.T, {}, "Transpose"),
        (VALUES * 1j, {}, "complex"),
        (VALUES, {"window": np.ones(3)}, "window"),
        (VALUES, {"channels": "XXY"}, "names"),
    ]:
        with pytest.raises(InputError, match=message):
            TimeSeries(values, 1.0, **options)


def test_a_record_gives_the_pieces_of_the_whole_series(tmp_path):
    values = np.random.default_rng(2).standard_normal((3, 4 * 86400))
    path = write_mojito(tmp_path / "a.h5", values, 0.25)
    whole = read(path, fmax=0.1, stop=0.9)
    with open_record(path, fmax=0.1, stop=0.9) as lazy:
        for name in ("t0", "dt", "size", "duration", "channels", "passband"):
            assert getattr(lazy, name) == getattr(whole, name)
        part, expected = lazy.between(0.2, 0.5), whole.between(0.2, 0.5)
    assert (part.t0, part.dt) == (expected.t0, 2.0)
    np.testing.assert_allclose(part.values, expected.values, atol=1e-14)


def test_light_travel_times_come_from_the_file_and_stay_with_the_series(tmp_path):
    def arms(t):
        return 8.3 + 0.01 * np.arange(6) + 0.05 * np.sin(t[:, None] / 3e6 + np.arange(6))

    path = write_mojito(tmp_path / "a.h5", VALUES, DAY / 10)
    assert read(path).light_travel_times is None
    t = 1000 + 500.0 * np.arange(4000)
    with h5py.File(path, "a") as file:
        file.create_group("ltts/sampling").attrs.update(t0=t[0], dt=500.0, size=len(t))
        for link, column in zip(("12", "23", "31", "13", "32", "21"), arms(t).T, strict=True):
            file[f"ltts/ltt_{link}"] = column
    series = rotate_series(read(path).between(2, 9), tuple("AET"))
    np.testing.assert_allclose(series.light_travel_times(t + 7), arms(t + 7), rtol=1e-12)


def test_an_empty_row_keeps_its_place_in_a_table_without_times(tmp_path):
    lines = [line.split(",", 1)[1] for line in table()]
    lines[1], lines[10], lines[20] = "nan,nan,nan", ",,", "#N/A,#N/A,#N/A"
    expected = VALUES.copy()
    expected[:, [0, 9, 19]] = np.nan
    np.testing.assert_allclose(read_text(tmp_path, lines, dt=2.5).values, expected, rtol=1e-15)


DATES = np.datetime64("1970-01-01", "ns") + (TIMES * 1000).astype("timedelta64[ms]")


@pytest.mark.parametrize("engine", ["h5netcdf", "scipy"])
@pytest.mark.parametrize(
    ("axis", "times"),
    [
        ("time", DATES),
        ("epoch", DATES),
        ("time", (TIMES * 1000).astype("timedelta64[ms]")),
        ("elapsed", ("elapsed", TIMES / 60, {"units": "minutes"})),
    ],
)
def test_netcdf_times_are_in_their_stated_unit(tmp_path, engine, axis, times):
    apart = xarray.Dataset({name: (axis, row) for name, row in XYZ.items()}, {axis: times})
    together = apart[["Z", "Y", "X"]].to_dataarray("channel", name="tdi")
    for number, table in enumerate([apart, together, together.T]):
        table.to_netcdf(tmp_path / f"{number}.nc", engine=engine)
        series = read(tmp_path / f"{number}.nc")
        assert series.t0 == pytest.approx(1000, rel=1e-14)
        assert_clean(series, t0=series.t0)


@pytest.mark.parametrize(
    "encoding",
    [
        {"_FillValue": -9999.0},
        {"_FillValue": None, "missing_value": -9999.0},
        {"dtype": "int16", "scale_factor": 1e-3, "add_offset": 2.0, "_FillValue": -32768},
    ],
)
def test_netcdf_values_are_unpacked(tmp_path, encoding):
    x = np.where(np.arange(200) // 10 == 3, np.nan, 1e21 * VALUES[0])
    table = xarray.Dataset({"X": ("sample", x)}, attrs={"dt": 2.5})
    table.to_netcdf(tmp_path / "a.nc", engine="h5netcdf", encoding={"X": encoding})
    np.testing.assert_allclose(read(tmp_path / "a.nc").values, [x], atol=5e-4)


def test_numpy_dates_are_times(tmp_path):
    np.save(tmp_path / "a.npy", np.rec.fromarrays([DATES, *VALUES], names="time,X,Y,Z"))
    np.savez(tmp_path / "a.npz", when=DATES, **XYZ)
    assert_clean(read(tmp_path / "a.npy"))
    assert_clean(read(tmp_path / "a.npz"))


@pytest.mark.parametrize(("t0", "dt"), [(1000.0, 1.25), (1100.0, 2.5)])
def test_channels_on_different_clocks_are_read_only_apart(tmp_path, t0, dt):
    times = t0 + dt * np.arange(200)
    with h5py.File(tmp_path / "attributes.h5", "w") as file:
        file.create_dataset("X", data=VALUES[0]).attrs.update(x0=1000.0, dx=2.5)
        file.create_dataset("Y", data=VALUES[1]).attrs.update(t0=t0, fs=1 / dt)
    write_hdf5(tmp_path / "groups.h5", {"a/X": TIMES, "a/t": TIMES, "b/Y": TIMES, "b/t": times})
    write_hdf5(tmp_path / "names.h5", {"X": TIMES, "t_X": TIMES, "Y": TIMES, "t_Y": times})
    axes = {"u": ("u", TIMES, {"units": "s"}), "v": ("v", times, {"units": "s"})}
    table = xarray.Dataset({"X": ("u", VALUES[0]), "Y": ("v", VALUES[1])}, axes)
    table.to_netcdf(tmp_path / "axes.nc", engine="h5netcdf")
    for path in tmp_path.iterdir():
        alone = read(path, channels=["Y"])
        assert (alone.t0, alone.dt) == (t0, dt)
        with pytest.raises(InputError, match="sampled together"):
            read(path)


def test_the_data_challenge_s_observation_is_read_and_other_groups_on_request(tmp_path):
    quiet = np.rec.fromarrays([TIMES, *VALUES / 2], names="t,X,Y,Z")[:, None]
    catalogue = np.zeros((5000, 1), [("Name", "S8"), ("Amplitude", float), ("Time", float)])
    arrays = {"obs/tdi": STRUCTURED[:, None], "sky/mbhb/tdi": quiet, "sky/dgb/cat": catalogue}
    path = write_hdf5(tmp_path / "a.h5", arrays | {"obs/config/dt": 0.25, "instru/dt": 0.0625})
    assert_clean(read(path))
    assert_clean(read(path, channels=[f"obs/tdi/{name}" for name in "XYZ"]))
    np.testing.assert_array_equal(read(path, channels=["sky/mbhb/tdi"]).values, VALUES / 2)
    both = ("obs/tdi/X", "sky/mbhb/tdi/X")
    assert read(path, channels=both).channels == both
    with pytest.raises(InputError, match="any of a/X, b/X"):
        read(write_hdf5(tmp_path / "b.h5", {"a": quiet, "b": quiet}))


def test_raw_beatnotes_are_sent_through_tdi_first(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", {"sci_carriers/12": VALUES[0]}, dt=0.25)
    with pytest.raises(InputError, match="time-delay interferometry first"):
        read(path)
