"""AI agents: their definitions, and the `ai_agent` action, which asks a language model."""
