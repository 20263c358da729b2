PROTOS += otlp

# tls.c loads this, and OpenSSL with it, only for an https URL. The static build links them.
LOADED_LIBRARIES += libevent_openssl libssl
TLS_LIBRARY = $(shell readelf -d $$($(CC) -print-file-name=libevent_openssl.so) | \
	sed -n 's/.*(SONAME).*\[\(.*\)\]/\1/p')
$(BUILD)/user/otlp/tls.o $(BUILD)/tidy/user/otlp/tls.c.ok: SOURCE_FLAGS += -DTLS_LIBRARY='"$(TLS_LIBRARY)"'
