"""What the passes for a target share: its description, rules for gates, and routing."""
