# Each target installs what it needs. Environments live outside the checkout, as CMake requires.
SHELL := bash
CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/sceneparser
VENV ?= $(CACHE)/venv-$(firstword $(shell pwd | cksum))
BIN := $(VENV)/bin
# A torch that the environment already sees, such as a Jetson's, is not held to our version.
PIP = $(BIN)/python -m pip install --quiet -c \
  <(grep -v "$$($(BIN)/pip show -qqq torch && echo ^torch== || echo '^$$')" tools/constraints.txt)

# Tests use the official ROS 2 if one is sourced, and else a rebuild from PyPI for Python 3.11.
SYSTEM_ROS := $(wildcard /opt/ros/$(ROS_DISTRO)/setup.bash)
PYTHON ?= $(if $(SYSTEM_ROS),python3,$(shell python3.11 -c '' 2>/dev/null && echo python3.11 || echo python3))

.PHONY: demo test test-core lint

demo: $(VENV)/demo.done
	@mkdir -p out
	@cp "$$($(BIN)/python -c 'from skimage import data; print(data.data_dir)')/coffee.png" out
	$(BIN)/sceneparser parse out/coffee.png --model builtin --tree --overlay out/drawn
	@echo "The overlay is out/drawn/coffee.jpg. The commands are in $(BIN)."

test: $(VENV)/dev.done $(if $(SYSTEM_ROS),,$(VENV)/ros.done)
	tools/test.sh $(VENV) $(ARGS)

test-core: $(VENV)/dev.done
	$(BIN)/python -m pytest --ignore tests/nodes $(ARGS)

lint: $(VENV)/dev.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/pip:
	$(PYTHON) -m venv $(if $(SYSTEM_ROS),--system-site-packages) $(VENV)

$(VENV)/demo.done: pyproject.toml tools/constraints.txt | $(BIN)/pip
	$(PIP) -e '.[demo]'
	@touch $@

$(VENV)/dev.done: pyproject.toml tools/constraints.txt | $(BIN)/pip
	$(PIP) -e '.[dev]'
	$(PIP) --no-deps qwen-agent  # only for its copy of Qwen's vocabulary
	@touch $@

$(VENV)/ros.done: $(wildcard tools/ros/*) $(VENV)/dev.done
	tools/ros/setup.sh $(VENV)
	@touch $@
