"""What people look at: the terminal, tables and the HTML report."""
