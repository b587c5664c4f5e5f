"""Where the table lies among the cells: its shape, its header and its body."""
