"""Narrow lines, which are added to whichever model describes the smooth part."""
