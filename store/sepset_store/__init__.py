"""What the service keeps: the ledger in Redis, and the blobs."""
