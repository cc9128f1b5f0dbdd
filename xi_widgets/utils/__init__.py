"""General helpers that know nothing of the method: arrays, caching, threads and limits."""
