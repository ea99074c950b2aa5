"""PostgreSQL and SQLite behind one interface. Every query takes its tenant."""
