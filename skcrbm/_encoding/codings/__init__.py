"""The codings, each of which turns one kind of column into units and back."""
