"""Files for terminals, drones and GPS handsets."""
