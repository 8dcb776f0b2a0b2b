"""Whether points form two groups or one population. See docs/separation.md."""
