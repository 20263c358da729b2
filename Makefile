# `make` builds build/gcbpf and installs nothing. `make help` lists the rest. V=1 shows commands.
VERSION := 0.3.0
BUILD ?= build
CLANG ?= clang
BPFTOOL ?= $(firstword $(shell command -v bpftool) /usr/sbin/bpftool)
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
ifneq ($(V),1)
.SILENT:
endif
say = @printf '  %-6s %s\n' $(1) $@; mkdir -p $(@D)

LIBRARIES := libbpf libelf zlib glib-2.0 libevent_core json-c libprotobuf-c
TRIPLET := $(shell $(CC) -dumpmachine 2>/dev/null)
ARCH := $(if $(findstring aarch64,$(TRIPLET)),arm64,x86)
KERNEL_HEADERS ?= /usr/include/$(firstword $(subst -, ,$(TRIPLET)))-linux-gnu

SOURCES := $(wildcard user/*.c user/*/*.c)
GENERATED = $(BUILD)/gcbpf.skel.h $(BUILD)/syscalls.inc $(PROTOS:%=$(BUILD)/%.pb-c.h)
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o) $(PROTOS:%=$(BUILD)/%.pb-c.o) $(EXTRA_OBJECTS)

# Warnings are errors with the compilers that CI has, or with WERROR=1. Others may warn of more.
CI_COMPILERS := '(Debian 12\.\|^Debian clang version 14\.'
strictness = $(if $(filter 1,$(or $(WERROR),$(shell $(1) --version 2>&1 | grep -c $(CI_COMPILERS)))),-Werror)
BPF_STRICTNESS := $(call strictness,$(CLANG))
WARNINGS := -Wall -Wextra $(call strictness,$(CC)) -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 \
	-Wno-missing-field-initializers
INCLUDES = -Iuser -Iinclude -Iprobes -isystem $(BUILD) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(LIBRARIES) $(LOADED_LIBRARIES)))
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_68 \
	-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_68 -DGCBPF_VERSION='"$(VERSION)"' $(WARNINGS) $(INCLUDES)
HARDENING := -fstack-protector-strong -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LIBS = $(shell $(PKG_CONFIG) $(PKG_CONFIG_FLAGS) --libs $(LIBRARIES)) $(EXTRA_LIBS) -lm
define compile
	$(call say,CC)
	$(CC) $(SOURCE_FLAGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<
endef
BPF_FLAGS = -target bpf -mcpu=v3 -ffreestanding -Wall -Wextra $(BPF_STRICTNESS) -Wno-unused-parameter \
	-D__TARGET_ARCH_$(ARCH) $(if $(filter x86,$(ARCH)),-D__x86_64__) \
	-Iinclude -Ivmlinux -Iprobes -isystem $(KERNEL_HEADERS)

# Each folder adds its own libraries, schemas, generated files and targets.
include $(wildcard user/*/rules.mk packaging/rules.mk tests/*/rules.mk) tests/rules.mk

.PHONY: all clean help
all: $(BUILD)/gcbpf ## build the command

$(GENERATED) $(BUILD)/gcbpf.bpf.o: | $(BUILD)/needs-met
$(BUILD)/needs-met: scripts/check-build-needs
	CC='$(CC)' CLANG='$(CLANG)' BPFTOOL='$(BPFTOOL)' PKG_CONFIG='$(PKG_CONFIG)' $<
	mkdir -p $(@D) && touch $@

$(BUILD)/gcbpf: $(OBJECTS)
	$(call say,LINK)
	$(CC) $(CFLAGS) -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/%.o: %.c Makefile | $(GENERATED)
	$(compile)

$(BUILD)/%.pb-c.c $(BUILD)/%.pb-c.h: include/%.proto | $(BUILD)/needs-met
	$(call say,PROTO)
	protoc-c --proto_path=include --c_out=$(BUILD) $<

$(BUILD)/%.pb-c.o: $(BUILD)/%.pb-c.c
	$(call say,CC)
	$(CC) $(INCLUDES) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/gcbpf.bpf.o: bpf/gcbpf.bpf.c
	$(call say,BPF)
	$(CLANG) $(BPF_FLAGS) -O2 -g -fdebug-prefix-map=$(CURDIR)=. -MD -MP -MT $@ -MF $(@:.o=.d) -c -o $@.full $<
	$(BPFTOOL) gen object $@ $@.full

$(BUILD)/gcbpf.skel.h: $(BUILD)/gcbpf.bpf.o
	$(call say,SKEL)
	$(BPFTOOL) gen skeleton $< name gcbpf > $@

$(BUILD)/syscalls.inc:
	$(call say,GEN)
	echo '#include <sys/syscall.h>' | $(CC) -E -dM - | \
		sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' | sort > $@

clean: ## remove what was built
	rm -rf $(BUILD)

help: ## list these targets
	sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | sort | expand -t 16

-include $(OBJECTS:.o=.d) $(BUILD)/gcbpf.bpf.d
