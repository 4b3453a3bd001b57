"""Batches as points: each is the mean of one frozen feature map, so that any two can be compared without their rows."""
