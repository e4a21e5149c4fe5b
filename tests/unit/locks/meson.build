unit_tests += [['locks-tracker', files('tracker.c'), perf]]
