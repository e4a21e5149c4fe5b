unit_tests += [
  ['perf-data', files('recording.c', 'test_perf_data.c'), [perf, zstd]],
  ['perf-events', files('test_events.c'), [events]],
]
fuzzers += [['perf-data', files('../../fuzz/perf_data.c', 'recording.c'), [perf, zstd]]]
