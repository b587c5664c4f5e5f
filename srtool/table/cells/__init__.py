"""What one cell, or a column of cells, spells: a number, a date, a unit or a level."""
