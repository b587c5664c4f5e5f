"""What a formula does on a table, as DataFrames. Nothing here draws."""
