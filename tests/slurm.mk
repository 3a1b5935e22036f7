# The job scripts under a real two-node SLURM, which lives in namespaces that only root may create.

.PHONY: test-slurm
test-slurm: $(BUILD)/patchkern
	@PATH=$$PATH:/usr/sbin:/sbin; for tool in slurmctld slurmd sbatch ip unshare nsenter; do \
	    command -v $$tool >/dev/null || \
	    { echo "$$tool is missing; run 'make deps test-slurm'" >&2; exit 1; }; done
	@if [ "$$(id -u)" = 0 ]; then as_root=; elif command -v sudo >/dev/null; then as_root=sudo; \
	else echo "test-slurm needs root or sudo, to create its nodes' namespaces" >&2; exit 1; fi; \
	$$as_root env PATCHKERN='$(abspath $<)' PYTHONPATH=tests/e2e $(PYTHON) -B -m pytest -q \
	    -p no:cacheprovider tests/slurm $(PYTEST_FLAGS)
