# Free of BPF.
thread_ledger = declare_dependency(
  link_with: static_library('thread-ledger', 'ledger.c', dependencies: trie),
  dependencies: trie,
)

sched_skeleton = custom_target(
  input: custom_target(input: 'sched.bpf.c', kwargs: bpf_object),
  output: 'sched.skel.h',
  kwargs: bpf_skeleton,
)

sched = declare_dependency(
  link_with: static_library(
    'sched',
    'offcpu.c',
    'programs.c',
    'rows.c',
    sched_skeleton,
    dependencies: [scope, stacks],
  ),
  dependencies: [scope, stacks, thread_ledger],
)

live_collectors += sched
outline_sources += files('outline.c')
