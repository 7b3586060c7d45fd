# Needs Rust, a C compiler and Python 3.11 or later. Python's tools are installed under .venv.

LINT := .venv/lint/bin
PEERS := .venv/peers/bin
NVRTC := .venv/nvrtc/bin
# JPEGs as a camera saved them.
CAMERA ?= ../shared/data/camera
ODIR ?= ../shared/data/odir

.PHONY: check check-scripts check-real check-export check-card bench references dist

## Formatting, lints, types, tests and docs.
check: $(LINT)/installed
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	cargo test --locked --workspace
	RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --no-deps
	$(LINT)/ruff format --check scripts
	$(LINT)/ruff check scripts
	$(LINT)/mypy

## Lints and types of the pages' JavaScript and of the shell scripts. Needs Node.js 26 and shellcheck.
check-scripts:
	cd crates/fundus-server && npm ci && npm run check
	shellcheck .ci/run scripts/*.sh slurm/*

## The tests that need ../shared, the Hugging Face hub, Chromium or NVRTC.
check-real: $(NVRTC)/installed
	LD_LIBRARY_PATH=$$(realpath $(NVRTC)/../lib/*/site-packages/nvidia/cu13/lib) \
		cargo test --locked --workspace --tests -- --ignored --skip on_card

## The engine's tests on an NVIDIA card; see docs/gpu.md.
check-card:
	cargo test --locked --package fundus-nn --lib -- --ignored on_card

## ONNX Runtime and timm must agree with the built-in model.
check-export: $(PEERS)/installed
	cargo test --locked --workspace --no-run
	$(PEERS)/python scripts/check_export.py samples/retina.jpg --fundus target/debug/fundus

## The release archive: the program, shell completions, the manual and the Slurm scripts.
dist:
	scripts/dist.sh

## Speed beside PyTorch, OpenVINO and ONNX Runtime; see docs/performance.md.
bench: export CUDA_VISIBLE_DEVICES =
bench: $(PEERS)/installed
	cargo build --locked --release --bin fundus --example training_speed
	$(PEERS)/python scripts/bench_training.py
	$(PEERS)/python scripts/bench_predict.py "$(CAMERA)"
	$(PEERS)/python scripts/bench_auroc.py "$(ODIR)"
	$(PEERS)/python scripts/bench_width.py "$(ODIR)"

## Makes the committed reference values again.
references: $(PEERS)/installed
	$(PEERS)/python scripts/nn_reference.py
	$(PEERS)/python scripts/stats_reference.py

.venv/%/bin/installed: scripts/requirements-%.txt
	python3 -m venv .venv/$*
	.venv/$*/bin/pip install --quiet --requirement $<
	touch $@
