cmocka = dependency('cmocka', required: get_option('tests'))

# Each folder adds rows of [name, sources, dependencies].
unit_tests = []
fuzzers = []
foreach area : ['base', 'trie', 'symbols', 'perf', 'import', 'io', 'sched', 'locks', 'render', 'fs']
  subdir('unit' / area)
endforeach

if cmocka.found()
  foreach row : unit_tests
    program = executable(
      'test-' + row[0],
      row[1],
      dependencies: [cmocka, row[2]],
      build_by_default: false,
    )
    test(row[0], program, timeout: 300)
  endforeach
endif

if get_option('fuzz')
  foreach row : fuzzers
    executable('fuzz-' + row[0], row[1], dependencies: row[2], link_args: '-fsanitize=fuzzer')
  endforeach
endif
