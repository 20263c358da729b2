# This test compiles bpf/ for the host.
$(BUILD)/tests/unit/test_engine.o $(BUILD)/tests/unit/test_walk.o $(BUILD)/tidy/tests/unit/test_engine.c.ok $(BUILD)/tidy/tests/unit/test_walk.c.ok: SOURCE_FLAGS += \
	-Ibpf -Ivmlinux -Wno-missing-prototypes -Wno-unknown-pragmas -Wno-unused-parameter
