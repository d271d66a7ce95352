"""What annotation tools export: boxes, outlines and labels, beside the pictures."""
