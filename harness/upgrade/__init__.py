"""Earlier releases, and data folders that they filled."""
