"""Names and numbers that all three packages share. Light to import."""

DAY = 86400.0  # [s]
XYZ = ("X", "Y", "Z")
AET = ("A", "E", "T")
LASER_FREQUENCY = (
    2.816e14  # [Hz]: turns fractional frequency into the Hz of the files that we write
)
