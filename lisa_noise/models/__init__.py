"""Models of the spectral matrix, and the one interface that they share."""
