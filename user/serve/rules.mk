LIBRARIES += libevent_extra libprotobuf-c
GENERATED += $(BUILD)/metrics.pb-c.h
EXTRA_OBJECTS += $(BUILD)/metrics.pb-c.o

$(BUILD)/metrics.pb-c.c $(BUILD)/metrics.pb-c.h &: include/metrics.proto
	$(call say,PROTO)
	protoc-c --proto_path=include --c_out=$(BUILD) $<

$(BUILD)/metrics.pb-c.o: $(BUILD)/metrics.pb-c.c
	$(call say,CC)
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<
