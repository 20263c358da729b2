# Tests, lint and benchmarks. Each target first installs the Debian packages that it lacks.
PYTHON ?= /usr/bin/python3
TESTED = $(BUILD)/gcbpf
PYTEST = GCBPF=$(abspath $(TESTED)) $(PYTHON) -B -m pytest -q $(PYTEST_FLAGS)
# The tests that compare times run alone, after the others have run side by side.
pytest_quick = $(PYTEST) -n $(shell echo $$((2 * $$(nproc)))) -m 'not wide and not timed' $(1) tests && \
	$(PYTEST) -m 'not wide and timed' $(1) tests
JOBS := -j$(shell nproc)
install_packages = scripts/install-packages scripts/packages/build.txt $(wildcard $(1:%=scripts/packages/%.txt))
submake = $(MAKE) --no-print-directory $(JOBS)

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
LIBRARY_OBJECTS = $(filter-out %/main.o,$(OBJECTS))

.PHONY: demo test test-guest test-conda test-wide test-sanitized soak unit bench lint format docs
demo: ## find what is wrong with a Python program (needs root)
	$(call install_packages,demo)
	$(submake) all
	$(BUILD)/gcbpf -- $(PYTHON) -B tests/programs/demo.py

test: ## run the unit and end-to-end tests (needs root)
	$(call install_packages,test-*)
	$(submake) all $(UNIT_TESTS) $(BUILD)/gcbpf.1.in
	$(submake) unit
	$(call pytest_quick)

test-guest: ## run the main tests on Linux 6.1, in QEMU (needs root)
	$(call install_packages,test-* guest)
	$(submake) all
	$(PYTEST) -m ci tests/guests

test-conda: ## test one conda-forge build of each main runtime (needs root and micromamba)
	$(call install_packages,test-*)
	$(submake) all
	$(PYTEST) -m ci --ignore tests/guests tests

# These compare no times on this kernel, so they run side by side, once the others are done.
test-wide: SLOW_FOLDERS = tests/guests tests/packaging tests/fuzz
test-wide: ## run the tests on all conda-forge's runtimes and other kernels (needs root and micromamba)
	$(call install_packages,test-* guest wide-*)
	$(submake) all
	$(PYTEST) -m wide tests $(SLOW_FOLDERS:%=--ignore %); status=$$?; \
		$(PYTEST) -m wide -n $$(nproc) --dist loadgroup $(SLOW_FOLDERS) && exit $$status

# Reports go to files, since gcbpf's children would lose them. Most tests of --explain exercise only
# the kernel side, and packages are built without sanitizers.
test-sanitized: TESTED = $(BUILD)/sanitized/gcbpf
test-sanitized: export ASAN_OPTIONS = log_path=$(abspath $(BUILD))/sanitized/report
test-sanitized: export UBSAN_OPTIONS = $(ASAN_OPTIONS):print_stacktrace=1
test-sanitized: export G_SLICE = always-malloc
test-sanitized: ## run the tests under ASan and UBSan (needs root)
	$(call install_packages,test-*)
	rm -f $(BUILD)/sanitized/report.*
	$(submake) sanitized
	$(call pytest_quick,--ignore tests/packaging -k 'not test_explain or words or pipe'); \
		status=$$?; ! grep -s . $(BUILD)/sanitized/report.* && exit $$status

soak: ## run `gcbpf serve` under churn for 20 minutes (needs root)
	$(call install_packages,test-*)
	$(submake) all
	GCBPF_SOAK_SECONDS=1200 $(PYTEST) -s tests/hardening/test_soak.py

unit: $(UNIT_TESTS)
	set -e; for test in $^; do $$test; done

$(UNIT_TESTS): %: %.o $(LIBRARY_OBJECTS)
	$(call say,LINK)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS) -lcmocka

bench: ## measure the speed targets; ONLY=name runs one script of tests/bench (needs root)
	$(call install_packages,test-* bench)
	$(submake) all $(BUILD)/floors.bpf.o
	GCBPF=$(abspath $(BUILD)/gcbpf) PYTHONPATH=tests $(PYTHON) -B tests/bench/run.py $(ONLY)

$(BUILD)/floors.bpf.o: tests/bench/floors.bpf.c vmlinux/vmlinux.h
	$(call say,BPF)
	$(CLANG) $(BPF_FLAGS) -O2 -g -c -o $@ $<

sources = $(sort $(shell find bpf include packaging probes scripts tests user vmlinux .ci -type f $(1) 2>/dev/null))
C_FILES = $(call sources,-name '*.[ch]')
TIDY = $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c,$(C_FILES)))
LINTERS += lint-format lint-python lint-shell lint-c

.PHONY: $(LINTERS)
lint: ## check the layout and run the linters
	$(call install_packages,lint* test-*)
	$(submake) --keep-going $(LINTERS)

lint-format:
	clang-format --dry-run -Werror $(C_FILES)

lint-python:
	flake8 $(call sources,-name '*.py')

lint-shell:
	shellcheck $(shell grep -lE '^\#!/.*sh$$' $(call sources,))

lint-c: $(TIDY)

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES)) | $(GENERATED)
	$(call say,TIDY)
	clang-tidy --quiet $< -- $(if $(filter %.bpf.c,$<),$(BPF_FLAGS),$(SOURCE_FLAGS)) >$@.log 2>&1 || \
		{ cat $@.log; exit 1; }
	touch $@

docs: ## rewrite the table of tested builds in docs/runtimes.md
	PYTHONPATH=tests $(PYTHON) -B -m conformance.table

format: ## lay out the C files
	clang-format -i $(C_FILES)

-include $(UNIT_TESTS:=.d)
