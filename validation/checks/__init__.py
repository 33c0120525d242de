"""One module for each family of checks. They return records, which the report only shows."""
