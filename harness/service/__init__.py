"""Real servers, their members and instruments, and a browser."""
