"""Monthly statements, the month close and retention; and what prices have done, or would do, to past usage."""
