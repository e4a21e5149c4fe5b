render_speedup = declare_dependency(
  link_with: static_library(
    'render-speedup',
    'runs.c',
    'speedup.c',
    'svg.c',
    'tsv.c',
    'txt.c',
    dependencies: render,
  ),
  dependencies: render,
)
