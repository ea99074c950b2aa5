"""Labels, and the indexes by which batches and events are found."""
