"""Study folders outside the checkout."""
