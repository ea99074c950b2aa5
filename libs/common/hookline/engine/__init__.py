"""The rules of a batch, as pure functions: `evolve` folds entries into a state, and `decide` names the next step."""
