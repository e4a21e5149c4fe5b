base = declare_dependency(
  link_with: static_library(
    'base',
    'array.c',
    'bucket.c',
    'buffer.c',
    'clock.c',
    'escape.c',
    'index.c',
    'sysctl.c',
    'tracefs.c',
    'units.c',
    'why.c',
    include_directories: top,
    dependencies: xxhash,
  ),
  include_directories: top,
  dependencies: [threads, libm, xxhash],
)
