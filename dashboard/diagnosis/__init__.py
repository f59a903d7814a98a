"""Why requests missed the cache, and what each fix is worth."""
