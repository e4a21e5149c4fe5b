unit_tests += [
  ['render-views', files('views.c', 'fixture.c'), [render]],
  ['render-report', files('report.c', 'fixture.c'), [render]],
  ['render-hostile', files('hostile.c', 'fixture.c'), [render, failing_alloc]],
]
