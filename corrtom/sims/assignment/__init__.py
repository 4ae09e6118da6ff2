"""Task assignment with hidden rules."""
