"""The baselines and controls: other ways to a finding, each giving one draft a part."""
