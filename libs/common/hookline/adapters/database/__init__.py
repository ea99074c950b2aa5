"""PostgreSQL and SQLite behind one interface. Every query is run for one tenant, or explicitly for all."""
