render_export = declare_dependency(dependencies: render)
