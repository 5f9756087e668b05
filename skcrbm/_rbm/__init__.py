"""The model and its mathematics, as functions of arrays. Read ``plain.py`` first."""
