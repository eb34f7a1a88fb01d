"""What logs of slates need beyond episodes: their layout, their policies, and users' behaviour."""
