# Every target sets up .venv itself, with the Python in .python-version. PYTHON may give its path.
PYTHON ?=
DATA ?=
SETS ?=
JOBS ?= 1
SCHEDULER ?=
PRESET ?= quick
PROCESSES ?= 1
RESULTS ?= results
FIGURES ?= figures
# Only the command line sets these: shells and terminals export a NAME or a WINDOW of their own.
A =
B =
NAME =
WINDOW =
EVERY =
SAMPLES =
SEEDS =
METHODS =
ORACLE =
NETWORKS =
OPTIONS =

FOUND = $(shell PYTHON="$(PYTHON)" .ci/find-python || echo MISSING)
INTERPRETER = $(if $(filter MISSING,$(FOUND)),$(error $(filter-out MISSING,$(FOUND))),$(FOUND))
VENV_FITS := $(shell test -x .venv/bin/pip && PYTHON=.venv/bin/python .ci/find-python >/dev/null && echo yes)

RUN := .venv/bin/python -m
# A GPU host's own Python, with torch, Triton and Numba, can run the checkout as it is.
GPU_RUN := $(or $(GPU_PYTHON),.venv/bin/python) -m
INSTALL := $(RUN) pip install --quiet --only-binary :all: --constraint constraints.txt
# A variable as an option, if it is set. Any character in it stays as it was typed.
option = $(if $(value $(2)), --$(1)='$(subst ','\'',$(value $(2)))')
OWN = $(call option,a,A)$(call option,b,B)$(call option,name,NAME)
SETTINGS = $(call option,window,WINDOW)$(call option,every,EVERY)$(call option,samples,SAMPLES)
RUNS = $(call option,seeds,SEEDS)$(call option,methods,METHODS)$(call option,oracle,ORACLE)
SUITE = $(RUN) experiments $(1) --data "$(DATA)" --sets "$(SETS)" --out "$(RESULTS)" \
	--jobs $(JOBS) --scheduler "$(SCHEDULER)"$(OWN)$(SETTINGS)$(RUNS) $(OPTIONS)
PYTEST := $(RUN) pytest --numprocesses 2 --dist worksteal
PLOT := $(RUN) plots --results "$(RESULTS)" --out "$(FIGURES)"
BENCH := $(RUN) benchmarks --data "$(DATA)"
TRAIN := $(RUN) $(if $(filter-out 1,$(PROCESSES)),torch.distributed.run --standalone --nproc-per-node $(PROCESSES) -m)
# What ran is drawn even if a data set was missing, and the status still says so.
then_plot = ; status=$$?; $(PLOT) $(1) && exit $$status

.PHONY: help demo experiments window tradeoff ann workloads scaling bounds reconstruction loss-study stranded \
	sheet plots lidar bench bench-quick bench-embeddings bench-gpu bench-gpu-counts test-gpu \
	test test-triton test-bounds-checked test-wheel always

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "%-20s %s\n", $$1, $$2}'
	@echo "Variables: DATA SETS A B NAME WINDOW EVERY SAMPLES SEEDS METHODS ORACLE OPTIONS"
	@echo "JOBS SCHEDULER PRESET PROCESSES RESULTS FIGURES; see docs/workbench.md"

.venv/pyvenv.cfg: $(if $(VENV_FITS),,always)
	"$(INTERPRETER)" -m venv --clear .venv

.venv/with-%: pyproject.toml constraints.txt .venv/pyvenv.cfg
	$(INSTALL) --editable ".[$*]"
	touch $@

demo: .venv/with-experiments ## The paper's suites and plots on generated data
	$(MAKE) experiments SETS=generated RESULTS="$(RESULTS)/demo" FIGURES="$(FIGURES)/demo"
	@$(RUN) experiments summary --results "$(RESULTS)/demo" --figures "$(FIGURES)/demo"

experiments: .venv/with-experiments ## The paper's suites and plots on text, ShapeNet, Fashion-MNIST and SIFT
	$(call SUITE,paper) $(call then_plot,errors both samples times)

window: .venv/with-experiments ## The sliding window alone
	$(call SUITE,window) $(call then_plot,errors times)

tradeoff: .venv/with-experiments ## Error against time for each estimator
	$(call SUITE,tradeoff) $(call then_plot,tradeoff)

ann: .venv/with-experiments ## Bias, error and time of each oracle with a large B
	$(call SUITE,ann) $(call then_plot,ann)

workloads: .venv/with-experiments ## Churn, drift, bursts and other update patterns
	$(call SUITE,workloads) $(call then_plot,workloads)

scaling: .venv/with-experiments ## Update and query time against n
	$(call SUITE,scaling) $(call then_plot,scaling)

bounds: scaling ## The theory's bounds beside what is measured
	$(RUN) experiments bounds --out "$(RESULTS)"
	$(PLOT) bounds

reconstruction: .venv/with-experiments .venv/with-torch ## GeoCD's tables; PRESET=quick, cpu or paper
	$(TRAIN) experiments reconstruction --preset $(PRESET) --data "$(DATA)" --sets "$(SETS)" \
		--out "$(RESULTS)"$(call option,networks,NETWORKS)$(call option,seeds,SEEDS) $(OPTIONS) \
		$(if $(filter 0,$(SEEDS)),,$(call then_plot,reconstruction pulls))

loss-study: JOBS = 2
loss-study: .venv/with-experiments .venv/with-torch ## Train from scratch with each loss: two hours
	$(RUN) experiments loss-study --data "$(DATA)" --sets "$(SETS)" --jobs $(JOBS) \
		--out "$(RESULTS)"
	$(PLOT) loss-study

stranded: .venv/with-experiments .venv/with-torch ## Fit free points to close surfaces with each loss
	$(RUN) experiments stranded --out "$(RESULTS)"

sheet: .venv/with-experiments ## Geodesic and Euclidean distance on a folded sheet
	$(RUN) experiments sheet --out "$(RESULTS)"
	$(PLOT) sheet

plots: .venv/with-experiments ## Draw every result there is
	$(PLOT)

lidar: .venv/with-experiments ## A sliding LiDAR map; DATA is a folder of KITTI frames
	mkdir -p "$(FIGURES)"
	$(RUN) examples.lidar "$(DATA)" --picture "$(FIGURES)/lidar.png"

bench: .venv/with-dev ## Time the library beside its peers
	for peer in open3d point-cloud-utils fcpw trueform "--no-binary napf napf"; do \
		$(INSTALL) $$peer 2>/dev/null || echo "$$peer did not install, and is left out"; \
	done
	$(BENCH) static wide surfaces exact steps scaling oracles many losses interfaces coverage

bench-quick: .venv/with-dev ## The headline ratios alone
	$(BENCH) quick

bench-embeddings: .venv/with-dev .venv/with-embeddings ## Drift and MaxSim on real text; DATA has NLTK's brown
	$(BENCH) embeddings

bench-gpu: $(if $(GPU_PYTHON),,.venv/with-dev) ## Time the losses on a GPU; GPU_PYTHON skips .venv
	$(GPU_RUN) benchmarks.gpu

bench-gpu-counts: .venv/with-dev ## Count the GPU kernels' instructions, launches and tiles, with no GPU
	$(RUN) benchmarks.gpu_counts

test-gpu: $(if $(GPU_PYTHON),,.venv/with-dev) ## The losses' tests on a GPU; GPU_PYTHON skips .venv
	$(GPU_RUN) pytest tests/geodesic -k "triton or gpu"

test: .venv/with-dev ## ruff, mypy and pytest
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(PYTEST)

test-triton: .venv/with-dev ## Run the GPU's kernels in Triton's interpreter, against the CPU's results
	TRITON_INTERPRET=1 $(PYTEST) tests/geodesic/test_search.py tests/geodesic/test_chamfer.py \
		tests/geodesic/test_geocd.py -k "triton and (search or normals or conventions or lattice or lengths_give)"

test-bounds-checked: .venv/with-dev ## pytest with Numba's index checks on
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=.venv/bounds-checked $(RUN) pytest

test-wheel: ## Install the wheel outside the checkout, without torch, and run the command
	PYTHON="$(INTERPRETER)" tests/check_install.sh
