"""Incidents, and the alerts that they call for."""
