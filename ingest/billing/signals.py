from django.dispatch import Signal

# Sent inside the transaction that imports or undoes a bill, or changes a mapping.
bills_changed = Signal()
