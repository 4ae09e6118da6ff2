"""The tally of answers, the rules of a vote, and the model that predicts a truth from answers."""
