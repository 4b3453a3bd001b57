"""Reading a SQL source. Names are quoted and values are bound; nothing is ever committed."""
