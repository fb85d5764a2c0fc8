# Run the suite with `lit build/test/lit`, or part of it with `lit build/test/lit/FOLDER`.
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
