scdoc = find_program('scdoc', required: false)
foreach section : scdoc.found() ? ['1', '5'] : []
  custom_target(
    input: 'iorfs.@0@.scd'.format(section),
    output: 'iorfs.' + section,
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + section,
  )
endforeach
