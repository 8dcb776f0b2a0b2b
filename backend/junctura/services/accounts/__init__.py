"""Members, and how they prove who they are."""
