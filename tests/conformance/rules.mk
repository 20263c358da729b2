# These workloads are compiled by their runtimes' own compilers, which know where the headers are.
$(BUILD)/tidy/tests/conformance/workloads/ghc_main.c.ok: SOURCE_FLAGS += \
	-isystem $(shell ghc --print-libdir)/include
$(BUILD)/tidy/tests/conformance/workloads/ocaml_hooks.c.ok: SOURCE_FLAGS += \
	-isystem $(shell ocamlc -where)
