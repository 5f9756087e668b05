"""A model of all columns: relations, drawing, imputing and the scores of cells."""
