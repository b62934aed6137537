"""Features, classifiers, tree agents, search, Sarsa and statistics."""
