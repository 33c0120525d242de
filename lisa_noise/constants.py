"""Names and numbers that all three packages share. Light to import."""

DAY = 86400.0  # [s]
XYZ = ("X", "Y", "Z")
AET = ("A", "E", "T")
LINKS = ("12", "23", "31", "13", "32", "21")  # "ij" is received on spacecraft i, emitted on j

# Light of 1064.5 nm, as in lisainstrument [Hz]. It turns fractional frequency into the Hz of the
# Mojito files that we write.
LASER_FREQUENCY = 2.816e14

TDI_GENERATIONS = ("2", "1.5")

# The amplitudes of the two main noises, as lisainstrument's defaults have them.
TESTMASS_ASD = 2.4e-15  # [m/s^2/sqrt(Hz)]
OMS_ASD = 7.9e-12  # of the optical metrology system, on the science carrier [m/sqrt(Hz)]
