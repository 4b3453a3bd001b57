"""Typed tables: column types, parsing, schemas and roles, the calendar, and chunks."""
