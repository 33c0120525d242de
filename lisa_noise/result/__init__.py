"""What a finished fit holds, and its file."""
