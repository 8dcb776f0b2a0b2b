"""The queue: tasks and their leases, workers, and chunks shared among workers."""
