"""The real chain: lisainstrument's beatnotes, pytdi's Michelson combinations, then decimation."""
