"""What the services share: the model, the engine, the actions and the stores."""
