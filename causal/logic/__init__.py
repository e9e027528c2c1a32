"""Logic programs: reading them, selecting causes in them, and fitting them to data."""
