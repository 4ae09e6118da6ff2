"""Level-Based Foraging with hidden levels."""
