"""The database and the file store. Every query takes its tenant."""
