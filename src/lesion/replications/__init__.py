"""Each published study's tasks and analyses, written as a user's plug-ins are."""
