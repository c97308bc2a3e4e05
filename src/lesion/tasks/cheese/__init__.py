"""The cheese maze: a mouse that sees the whole maze, trained with cheese near one corner."""
