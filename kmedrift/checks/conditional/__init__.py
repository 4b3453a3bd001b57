"""Drift given context: has the distribution of some columns changed, given the values of others?"""
