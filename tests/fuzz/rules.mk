# The fuzzers and the sanitized build each have a build folder of their own.
SANITIZERS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))

.PHONY: fuzzers fuzzers-here sanitized
fuzzers:
	$(submake) BUILD=$(BUILD)/fuzz CC=$(CLANG) HARDENING= \
		CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link' fuzzers-here

fuzzers-here: $(FUZZERS)

$(FUZZERS): %: %.o $(filter-out %/main.o,$(OBJECTS))
	$(call say,LINK)
	$(CC) $(CFLAGS) -fsanitize=fuzzer -o $@ $^ $(LIBS)

sanitized:
	$(submake) BUILD=$(BUILD)/sanitized HARDENING= CFLAGS='$(SANITIZERS)' all unit

-include $(FUZZERS:=.d)
