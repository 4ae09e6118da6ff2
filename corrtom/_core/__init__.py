"""Results, exceptions and the other pieces that every part shares."""
