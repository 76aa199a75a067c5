"""Other people's agents, run inside the closed sandbox."""
