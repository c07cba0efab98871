"""From pictures to evidence: camera checks, alignment and the nets. Arrays only."""
