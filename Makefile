PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint news

demo: .venv/installed
	$(BIN)/python run_summarization.py docs/article.txt
	$(BIN)/python run_summarization.py --mode=train --recon=idf --exp_name=demo
	$(BIN)/python run_summarization.py --mode=decode --exp_name=demo

test: .venv/installed-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow"

test-slow: .venv/installed-dev
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Trains the ready model anew on See's .bin files in $(CNNDM), and puts it into the package.
news: .venv/installed
	$(BIN)/python run_summarization.py --mode=train --exp_name=news --preset=cpu --nofit_to_data \
		--data_path='$(CNNDM)/train_*.bin' --eval_data_path='$(CNNDM)/val_*.bin'
	$(BIN)/python -c 'from pgn_keras.storage import ready_models; ready_models.install("runs/news", "news")'

.venv/installed: requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	touch $@

.venv/installed-dev: requirements-dev.txt .venv/installed
	$(BIN)/python -m pip install --quiet -r requirements-dev.txt
	touch $@
