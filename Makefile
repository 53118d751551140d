PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet --disable-pip-version-check

BUILDER ?= $(shell command -v docker || command -v podman || command -v buildah)
TAG ?= $(shell sed -n 's/^appVersion: "\(.*\)"/\1/p' deploy/helm/throttlewatch/Chart.yaml)

.PHONY: demo image test e2e bench bench-fleet soak fuzz lint format rules dashboards clean

demo: $(VENV)/.run
	$(BIN)/throttlewatch demo $(ARGS)

image:
	$(if $(REGISTRY),,$(error name your registry: make image REGISTRY=registry.example.com))
	$(if $(BUILDER),,$(error make image needs docker, podman or buildah))
	$(BUILDER) build $(ARGS) --tag $(REGISTRY)/throttlewatch:$(TAG) .
	$(BUILDER) push $(REGISTRY)/throttlewatch:$(TAG)
	@echo "Install the chart with: --set-string image.registry=$(REGISTRY),image.tag=$(TAG)"

# Many tests wait on real programs, so more workers than cores pays: see tests/support/schedule.py.
# They start the command hundreds of times, which PYTHONDONTWRITEBYTECODE would compile anew.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q exporter
	$(BIN)/pytest --numprocesses 5 --dist loadgroup --no-loadscope-reorder $(ARGS)

e2e: $(VENV)/.dev
	e2e/run $(ARGS)

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks.cost $(ARGS)

bench-fleet: $(VENV)/.dev
	$(BIN)/python -m benchmarks.fleet $(ARGS)

soak: $(VENV)/.dev
	$(BIN)/python -m benchmarks.soak $(ARGS)

fuzz: $(VENV)/.dev
	$(PIP) install atheris
	$(BIN)/python -m tests.fuzz.run $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

rules:
	deploy/prometheus/render >deploy/prometheus/rules.yaml.new
	mv deploy/prometheus/rules.yaml.new deploy/prometheus/rules.yaml

dashboards: $(VENV)/.dev
	$(BIN)/python -m dashboards

clean:
	rm -rf $(VENV) build dist

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "throttlewatch needs Python 3.11 or later: make PYTHON=python3.11"; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml requirements-dev.txt | $(BIN)/pip
	$(PIP) install --constraint requirements-dev.txt --editable .
	@touch $@

$(VENV)/.dev: $(VENV)/.run
	$(PIP) install --requirement requirements-dev.txt
	@touch $@
