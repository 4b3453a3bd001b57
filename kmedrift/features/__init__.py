"""Encodings and feature maps of typed tables."""
