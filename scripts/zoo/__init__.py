"""How get_model.py makes each published model, and its sample inputs."""
