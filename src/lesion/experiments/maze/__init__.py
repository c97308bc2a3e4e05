"""What the cheese maze's analyses and edits share."""
