"""The threads of the daemon: ingest, one worker for each stage, and their supervisor."""
