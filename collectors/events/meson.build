events = declare_dependency(
  link_with: static_library(
    'events',
    'attachment.c',
    'cgroups.c',
    'cpus.c',
    'events.c',
    'ring.c',
    'rings.c',
    'sources.c',
    'tracefs.c',
    dependencies: [perf, scope],
  ),
  dependencies: [perf, scope],
)
