"""The local web servers, with the guards that they share. They need the serve extra."""
