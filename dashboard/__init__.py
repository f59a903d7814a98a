"""The read side: questions and answers."""
