def pytest_addoption(parser):
    parser.addoption(
        "--all-mutants", action="store_true", help="run every mutant, not a sample; -rP counts them"
    )
