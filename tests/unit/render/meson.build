render_failing_allocations = declare_dependency(
  link_args: '-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=reallocarray',
)

unit_tests += [
  ['render-views', files('views.c', 'fixture.c'), [render]],
  ['render-report', files('report.c', 'fixture.c'), [render]],
  ['render-hostile', files('hostile.c', 'fixture.c'), [render, render_failing_allocations]],
]
