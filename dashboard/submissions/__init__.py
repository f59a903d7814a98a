"""What every form shares: one effect however often it is sent, and a way back to its page."""
