io_skeletons = []
foreach name : ['direct', 'probing', 'inflight']
  io_skeletons += custom_target(
    input: custom_target(input: name + '.bpf.c', kwargs: bpf_object),
    output: name + '.skel.h',
    kwargs: bpf_skeleton,
  )
endforeach

io = declare_dependency(
  link_whole: static_library(
    'io',
    'cells.c',
    'inflight.c',
    'ingest.c',
    'io.c',
    'recent.c',
    'words.c',
    io_skeletons,
    dependencies: [scope, stacks],
  ),
  dependencies: [scope, stacks],
)

live_collectors += io
outline_sources += files('outline.c')
