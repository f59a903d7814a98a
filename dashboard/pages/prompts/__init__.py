"""The prompts ranked by what they could still save, and one page for each."""
