"""What is checked of the task itself, with no trained agent."""
