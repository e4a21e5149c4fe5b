symbols_programs = declare_dependency(
  compile_args: '-DPROGRAMS="@0@/programs"'.format(meson.current_source_dir()),
  dependencies: [symbols, libdw, libelf],
)
symbols_lab = declare_dependency(sources: files('lab.c'), dependencies: symbols_programs)

unit_tests += [
  ['symbols-debug-data', files('debug_data.c'), [symbols_lab]],
  ['symbols-files', files('files.c'), [symbols_lab]],
  ['symbols-names', files('names.c'), [symbols_lab]],
  ['symbols-no-memory', files('no_memory.c'), [symbols_lab]],
  ['symbols-rules', files('rules.c'), [symbols_lab]],
  ['symbols-unwinding', files('unwinding.c'), [symbols_lab]],
]
fuzzers += [['elf', files('../../fuzz/elf.c'), [symbols_programs]]]
