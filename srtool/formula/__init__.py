"""What a formula is: its expression, its functions, how it is printed, saved and exported."""
