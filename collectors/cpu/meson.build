gate_skeleton = custom_target(
  input: custom_target(input: 'gate.bpf.c', kwargs: bpf_object),
  output: 'gate.skel.h',
  kwargs: bpf_skeleton,
)

cpu = declare_dependency(
  link_with: static_library('cpu', 'cpu.c', gate_skeleton, dependencies: events),
  dependencies: events,
)

live_collectors += cpu
outline_sources += files('outline.c')
