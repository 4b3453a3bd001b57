"""Goodness of fit: does a batch come from a model that is given by its score function?"""
