select count(columns(*)) from cells
