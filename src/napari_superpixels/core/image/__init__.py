"""Checks the input once and lifts it to one shape: features, mask and spacing."""
