# Free of BPF and FUSE.
subdir('symbols')
subdir('perf')
subdir('import')

# What the live collectors share.
subdir('bpf')
subdir('scope')
subdir('events')
subdir('stacks')

subdir('io')
subdir('cpu')
subdir('sched')
subdir('locks')
