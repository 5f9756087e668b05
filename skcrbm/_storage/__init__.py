"""The format of stored models, and the migrations from earlier ones."""
