"""What users write: templates, criteria, and YAML or JSON documents."""
