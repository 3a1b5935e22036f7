# Builds and installs from a tarball and from a clone, and uses the result as a stranger would.

.PHONY: test-install
test-install: | $(AFTER_DEPS)
	PYTHONPATH=tests/e2e $(PYTHON) -m pytest -q tests/install $(PYTEST_FLAGS)
