"""Which agent is best over several tasks or swept settings, and what does it owe to its memory?"""
