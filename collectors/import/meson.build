importers = declare_dependency(
  link_with: static_library(
    'import',
    'collapsed.c',
    'count.c',
    'decoders.c',
    'import.c',
    'ingest.c',
    'input.c',
    dependencies: [trie, perf, zlib, zstd],
  ),
  dependencies: [trie, perf],
)
