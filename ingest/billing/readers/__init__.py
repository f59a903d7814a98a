"""One module for each export. A reader turns the rows of a table into bill lines and stores nothing."""
