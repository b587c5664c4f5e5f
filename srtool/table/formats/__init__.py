"""File formats. Text and sheets are cut into cells; the others come with names and types."""
