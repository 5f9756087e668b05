"""The ways in which a column becomes units, one to a file."""
