unit_tests += [
  ['sched-futex', files('futex.c'), futex_kinds],
  ['sched-ledger', files('ledger.c'), thread_ledger],
  ['sched-speedup', files('speedup.c'), [thread_ledger, render_speedup]],
]
