# Benchmarks. They need an idle machine, so CI does not run them. `make bench ONLY=kernels`

.PHONY: bench
bench: $(BUILD)/patchkern
	PATCHKERN=$(BUILD)/patchkern PYTHONDONTWRITEBYTECODE=1 $(PYTHON) tests/bench/bench.py $(ONLY)
