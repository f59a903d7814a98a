"""Monthly statements and the month close."""
