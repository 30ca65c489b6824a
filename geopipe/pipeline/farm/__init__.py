"""The commands of a farm, and what the others take from one."""
