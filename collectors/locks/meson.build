locks_skeleton = custom_target(
  input: custom_target(input: 'locks.bpf.c', kwargs: bpf_object),
  output: 'locks.skel.h',
  kwargs: bpf_skeleton,
)

locks = declare_dependency(
  link_with: static_library(
    'locks',
    'by_bpf.c',
    'by_perf.c',
    'locks.c',
    'reader.c',
    locks_skeleton,
    dependencies: [scope, stacks],
  ),
  dependencies: [scope, stacks],
)

live_collectors += locks
outline_sources += files('outline.c')
