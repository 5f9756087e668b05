"""The kinds of unit, one to a file. Nothing here knows the rest of a model."""
