"""What users make of events: hand-use reports and exports."""
