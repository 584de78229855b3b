"""What users pass in: arguments, features and labels, whole or in chunks."""
