"""How a definition is accepted and stored, whoever saves it: the API, a dry run or a command."""
