"""The reader: a list of steps from a table's columns to a model's visible units."""
