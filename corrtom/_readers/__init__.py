"""What single readers show: their accuracy, their agreement, and the true share of each label."""
