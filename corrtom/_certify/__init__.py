"""Whether to act on a module: from replays of a simulator, or from a panel's own answers."""
