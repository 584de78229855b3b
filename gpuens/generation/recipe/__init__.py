"""What the default recipe and its families share, from the landmarks to the evidence."""
