import_files = declare_dependency(
  link_with: static_library(
    'import-files',
    'files.c',
    'message.c',
    dependencies: trie,
    build_by_default: false,
  ),
  dependencies: [importers, render_export, zlib, zstd],
)
import_checks = declare_dependency(
  sources: files('checks.c', 'live.c'),
  compile_args: '-DTEST_DATA="@0@"'.format(meson.current_source_dir()),
  dependencies: import_files,
)

unit_tests += [
  ['import-collapsed', files('test_collapsed.c'), [import_checks]],
  ['import-pprof', files('test_pprof.c'), [import_checks]],
  ['import-export', files('test_export.c'), [import_checks]],
  ['import-no-memory', files('test_no_memory.c'), [import_checks, failing_alloc]],
]
fuzzers += [
  ['collapsed', files('../../fuzz/collapsed.c'), [import_files]],
  ['pprof', files('../../fuzz/pprof.c'), [import_files]],
]
