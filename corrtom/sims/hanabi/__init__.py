"""Hanabi with hidden dialects."""
