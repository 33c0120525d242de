"""Names and numbers that all three packages share. Light to import."""

DAY = 86400.0  # [s]
XYZ = ("X", "Y", "Z")
AET = ("A", "E", "T")
LINKS = ("12", "23", "31", "13", "32", "21")  # "ij" is received on spacecraft i, emitted on j

# Light of 1064.5 nm, as in lisainstrument [Hz]. It turns fractional frequency into the Hz of the
# Mojito files that we write.
LASER_FREQUENCY = 2.816e14
