"""Each tenant's definitions, parsed and indexed in memory."""
