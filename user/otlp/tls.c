#include "otlp/tls.h"

#include <dlfcn.h>
#include <event2/bufferevent_ssl.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include "base/say.h"

/* clang-format off */
#define FUNCTIONS(X)                                                                       \
	X(bufferevent_get_openssl_error) X(bufferevent_openssl_get_ssl)                    \
	X(bufferevent_openssl_set_allow_dirty_shutdown) X(bufferevent_openssl_socket_new)  \
	X(ERR_clear_error) X(ERR_peek_error) X(ERR_reason_error_string)                    \
	X(OPENSSL_init_ssl) X(SSL_CTX_check_private_key) X(SSL_CTX_ctrl) X(SSL_CTX_free)   \
	X(SSL_CTX_load_verify_locations) X(SSL_CTX_new)                                    \
	X(SSL_CTX_set_default_passwd_cb_userdata) X(SSL_CTX_set_default_verify_paths)      \
	X(SSL_CTX_set_verify) X(SSL_CTX_use_certificate_chain_file)                        \
	X(SSL_CTX_use_PrivateKey_file) X(SSL_ctrl) X(SSL_free) X(SSL_get_verify_result)    \
	X(SSL_new) X(SSL_set1_host) X(TLS_client_method) X(X509_get_default_cert_file)     \
	X(X509_verify_cert_error_string)
/* clang-format on */

#define POINTER(name) typeof(name) *name;
static struct {
	FUNCTIONS(POINTER)
} library;

#ifdef TLS_LIBRARY
#define START_FLAGS 0
#define FIND(name) is_whole &= (library.name = dlsym(handle, #name)) != NULL;

static bool tls_load(void)
{
	void *handle = dlopen(TLS_LIBRARY, RTLD_NOW);
	bool is_whole = true;

	if (!handle)
		return say_error("https needs libevent's OpenSSL library: %s", dlerror());
	FUNCTIONS(FIND)
	return is_whole || say_error("https needs OpenSSL 3, which " TLS_LIBRARY " does not use");
}
#else
/* The host's settings could name modules, which a static program cannot load. */
#define START_FLAGS OPENSSL_INIT_NO_LOAD_CONFIG
#define FIND(name) library.name = name;

static bool tls_load(void)
{
	FUNCTIONS(FIND)
	return true;
}
#endif

static const char *tls_reason(unsigned long error)
{
	const char *reason = ERR_SYSTEM_ERROR(error) ? g_strerror(ERR_GET_REASON(error))
						     : library.ERR_reason_error_string(error);

	return reason ? reason : "unknown error";
}

/* A static gcbpf may run where the system's certificates are not where its OpenSSL looks. */
static void tls_trust_system(SSL_CTX *context)
{
	static const char *const bundles[] = {
		"/etc/ssl/certs/ca-certificates.crt",
		"/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/ca-bundle.pem",
	};

	library.SSL_CTX_set_default_verify_paths(context);
	if (getenv("SSL_CERT_FILE") || getenv("SSL_CERT_DIR") ||
	    !access(library.X509_get_default_cert_file(), R_OK))
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(bundles); i++)
		if (library.SSL_CTX_load_verify_locations(context, bundles[i], NULL))
			return;
}

/* Returns the file that cannot be used, or NULL. */
static const char *tls_read_files(SSL_CTX *context, const struct exporter *exporter)
{
	if (!exporter->trusted_file)
		tls_trust_system(context);
	library.ERR_clear_error();
	if (exporter->trusted_file &&
	    !library.SSL_CTX_load_verify_locations(context, exporter->trusted_file, NULL))
		return exporter->trusted_file;
	if (!exporter->certificate_file)
		return NULL;
	if (!library.SSL_CTX_use_certificate_chain_file(context, exporter->certificate_file))
		return exporter->certificate_file;
	/* Otherwise an encrypted key would prompt on the terminal. */
	library.SSL_CTX_set_default_passwd_cb_userdata(context, "");
	if (!library.SSL_CTX_use_PrivateKey_file(context, exporter->key_file, SSL_FILETYPE_PEM) ||
	    !library.SSL_CTX_check_private_key(context))
		return exporter->key_file;
	return NULL;
}

static SSL *tls_session(const struct exporter *exporter, char **trouble)
{
	SSL_CTX *context = library.SSL_CTX_new(library.TLS_client_method());
	const char *unusable = context ? tls_read_files(context, exporter) : "OpenSSL";
	SSL *session = NULL;

	if (!unusable) {
		library.SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
		if (library.SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
			library.SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
		session = library.SSL_new(context);
	}
	library.SSL_CTX_free(context);
	if (session && library.SSL_set1_host(session, exporter->host) &&
	    (g_hostname_is_ip_address(exporter->host) ||
	     library.SSL_set_tlsext_host_name(session, exporter->host)))
		return session;
	*trouble =
		g_strdup_printf("cannot use %s for TLS: %s", unusable ? unusable : exporter->host,
				tls_reason(library.ERR_peek_error()));
	library.SSL_free(session);
	return NULL;
}

bool tls_prepare(const struct exporter *exporter)
{
	g_autofree char *trouble = NULL;

	if (!tls_load())
		return false;
	/* gcbpf may exit while a push is under way. */
	library.OPENSSL_init_ssl(START_FLAGS | OPENSSL_INIT_NO_ATEXIT, NULL);
	library.SSL_free(tls_session(exporter, &trouble));
	return !trouble || say_error("%s", trouble);
}

struct bufferevent *tls_stream(const struct exporter *exporter, struct event_base *loop,
			       char **trouble)
{
	SSL *session = tls_session(exporter, trouble);
	struct bufferevent *stream;

	if (!session)
		return NULL;
	stream = library.bufferevent_openssl_socket_new(
		loop, -1, session, BUFFEREVENT_SSL_CONNECTING,
		BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS);
	if (!stream)
		g_error("out of memory");
	library.bufferevent_openssl_set_allow_dirty_shutdown(stream, true);
	return stream;
}

char *tls_trouble(struct bufferevent *stream)
{
	long verdict = library.SSL_get_verify_result(library.bufferevent_openssl_get_ssl(stream));
	unsigned long error;

	if (verdict != X509_V_OK)
		return g_strdup_printf("its certificate is not trusted: %s",
				       library.X509_verify_cert_error_string(verdict));
	while ((error = library.bufferevent_get_openssl_error(stream)))
		if (ERR_GET_LIB(error) == ERR_LIB_SSL &&
		    ERR_GET_REASON(error) != SSL_R_UNEXPECTED_EOF_WHILE_READING)
			return g_strdup_printf("TLS failed: %s", tls_reason(error));
	return NULL;
}
