"""Result dataclasses and their JSON."""
