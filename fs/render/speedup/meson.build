render_speedup = declare_dependency(dependencies: render)
