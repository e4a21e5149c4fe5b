render_export = declare_dependency(
  link_with: static_library(
    'export',
    'gzip.c',
    'label_sets.c',
    'plan.c',
    'pprof.c',
    'prometheus.c',
    dependencies: [render, zlib],
  ),
  dependencies: render,
)
