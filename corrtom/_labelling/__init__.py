"""How the labelled targets were chosen, and means corrected for that."""
