"""Running a fitted model over the user's rows, chunk by chunk."""
