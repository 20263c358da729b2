LIBRARIES += libprotobuf-c
GENERATED += $(BUILD)/recording.pb-c.h
EXTRA_OBJECTS += $(BUILD)/recording.pb-c.o

$(BUILD)/recording.pb-c.c $(BUILD)/recording.pb-c.h &: include/recording.proto
	$(call say,PROTO)
	protoc-c --proto_path=include --c_out=$(BUILD) $<

$(BUILD)/recording.pb-c.o: $(BUILD)/recording.pb-c.c
	$(call say,CC)
	$(CC) $(INCLUDES) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<
