PYTHON ?= python3
STUDIES = ex6_4 ex6_10 ex6_14b_cauchy ex6_14b_laplace ex6_14c optimal_scaling families bimodal banana \
	independence reflection correlated burn_in tail_probability langevin

.PHONY: figures test test-slow test-resuming lint bench docs-figures clean

figures: .venv/installed
	.venv/bin/rwmh run $(STUDIES:%=configs/%.yaml)

test: .venv-test/installed
	.venv-test/bin/pytest -n 2

test-slow: .venv-test/installed
	.venv-test/bin/pytest -m slow

# The slow tests of resuming alone, which CI runs too.
test-resuming: .venv-test/installed
	.venv-test/bin/pytest -n 2 -m slow tests/test_resume.py

lint: .venv-lint/installed
	.venv-lint/bin/ruff check
	.venv-lint/bin/ruff format --check
	.venv-lint/bin/mypy
	.venv-lint/bin/lint-imports

# ONLY=targets runs the quick part. RWMH_REFERENCE, the folder of outside data, adds the reference posteriors.
# SEEDS=5 shortens `modes` and `evaluations`, and CASES=FOLDER gives `modes` other hard posteriors.
bench: .venv-bench/installed
	.venv-bench/bin/python benchmarks/run.py $(ONLY:%=--only %) $(SEEDS:%=--seeds %) $(CASES:%=--cases %)

docs-figures: figures
	cp outputs/ex6_4/chains.png docs/images/ex6_4.png
	cp outputs/ex6_14c/acceptance.png docs/images/ex6_14c.png
	cp outputs/optimal_scaling/acceptance.png docs/images/optimal_scaling.png

clean:
	rm -rf .venv .venv-* .*_cache .hypothesis

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable .
	$(@D)/bin/python -m compileall -q rwmh_cli
	touch $@

# The environment for an extra of pyproject.toml.
.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/pip install --quiet --editable '.[$*]'
	$(@D)/bin/python -m compileall -q rwmh_cli
	touch $@
