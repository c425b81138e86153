BIN := .venv/bin

.PHONY: setup test lint format demo test-vllm pins

setup:
	scripts/environment.sh dev gcp analysis train

test: setup
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: setup
	$(BIN)/ruff check --fix .
	$(BIN)/ruff format .

demo:
	./run_local.sh

test-vllm: setup
	scripts/vllm_cpu.sh
	$(BIN)/pytest -m vllm

# After a change of dependencies, once the tests pass.
pins:
	{ echo "# The tested versions for a machine without a GPU. Written by 'make pins'."; \
	  $(BIN)/pip list --format=freeze --exclude genpilot --exclude pip --exclude setuptools \
	  | sed 's/+cpu$$//'; } > constraints.txt
