"""One module per family of checks. They return numbers and records; the sections of the report draw them."""
