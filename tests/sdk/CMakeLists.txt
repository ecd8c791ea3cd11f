# The SDK's helpers.
tenon_add_test(sdk_disk_cache disk_cache.c)
tenon_add_test(sdk_pool pool.c LABELS threads)
