"""Finding glitches, bad samples and loud signals, cutting them out, and listing them."""
