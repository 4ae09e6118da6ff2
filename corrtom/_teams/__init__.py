"""What a team is worth: joint failure, n_eff and their curves."""
