"""The networks, registered with timm."""
