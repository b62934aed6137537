"""Linear Sarsa(λ) on RAM, BASS, DISCO and tile-coded world models (Naddaf 2010, chapter 2)."""
