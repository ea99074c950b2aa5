"""Group, debounce, concurrency, throttle and pause: when a batch may start."""
