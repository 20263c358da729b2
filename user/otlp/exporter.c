#include "otlp/exporter.h"

#include <stdlib.h>
#include <string.h>

#include "base/say.h"

#define METRICS_PATH "/v1/metrics"
#define DEFAULT_INTERVAL_MS 60000
#define DEFAULT_TIMEOUT_MS 10000
#define LEAST_INTERVAL_MS 100
#define HEADER_NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "!#$%&'*+-.^_`|~"

struct setting {
	const char *name, *value; /* the value is NULL if it is unset or empty */
};

static struct setting exporter_variable(const char *name)
{
	const char *value = getenv(name);

	return (struct setting){name, value && *value ? value : NULL};
}

static struct setting exporter_either(const char *first, const char *second)
{
	return exporter_variable(exporter_variable(first).value ? first : second);
}

#define SETTING(name) \
	exporter_either("OTEL_EXPORTER_OTLP_METRICS_" name, "OTEL_EXPORTER_OTLP_" name)

static bool exporter_is(struct setting setting, const char *word)
{
	return setting.value && !g_ascii_strcasecmp(setting.value, word);
}

static bool exporter_is_turned_off(void)
{
	const char *exporters = exporter_variable("OTEL_METRICS_EXPORTER").value;

	return exporter_is(exporter_variable("OTEL_SDK_DISABLED"), "true") ||
	       (exporters &&
		!g_regex_match_simple("(^|,)\\s*otlp\\s*(,|$)", exporters, G_REGEX_CASELESS, 0));
}

static char *exporter_path(const char *given, bool is_whole)
{
	g_autoptr(GString) path = g_string_new(given);

	if (is_whole)
		return g_strdup(*given ? given : "/");
	while (g_str_has_suffix(path->str, "/"))
		g_string_truncate(path, path->len - 1);
	return g_strconcat(path->str, g_str_has_suffix(path->str, METRICS_PATH) ? "" : METRICS_PATH,
			   NULL);
}

static bool exporter_is_plain(const char *url)
{
	while (g_ascii_isgraph(*url))
		url++;
	return !*url;
}

/* No message shows the URL as it was given, since it may hold a secret. */
static void exporter_take_url(struct exporter *exporter, struct setting url, bool is_whole)
{
	g_autofree char *scheme = NULL, *user = NULL, *given = NULL, *query = NULL, *path = NULL;
	g_autofree char *host = NULL;

	if (!exporter_is_plain(url.value) ||
	    !g_uri_split(url.value, G_URI_FLAGS_ENCODED, &scheme, &user, &exporter->host,
			 &exporter->port, &given, &query, NULL, NULL) ||
	    (g_strcmp0(scheme, "http") && g_strcmp0(scheme, "https")) || !exporter->host ||
	    !*exporter->host || !exporter->port)
		say_usage_error("%s: give a URL such as http://localhost:4318", url.name);
	if (user)
		say_usage_error("%s: the URL has a user name; put an Authorization header in "
				"OTEL_EXPORTER_OTLP_HEADERS instead",
				url.name);
	exporter->is_https = !strcmp(scheme, "https");
	host = g_strdup_printf(strchr(exporter->host, ':') ? "[%s]" : "%s", exporter->host);
	exporter->authority = exporter->port < 0 ? g_strdup(host)
						 : g_strdup_printf("%s:%d", host, exporter->port);
	if (exporter->port < 0)
		exporter->port = exporter->is_https ? 443 : 80;
	path = exporter_path(given, is_whole);
	exporter->path_and_query = g_strjoin("?", path, query, NULL);
	exporter->name = g_strconcat(scheme, "://", exporter->authority, path, NULL);
}

static bool exporter_is_header(const char *name, const char *value)
{
	while (*value && (!g_ascii_iscntrl(*value) || *value == '\t'))
		value++;
	return !*value && !name[strspn(name, HEADER_NAME_CHARACTERS)];
}

static bool exporter_is_attribute(const char *name, const char *value)
{
	return g_utf8_validate(name, -1, NULL) && g_utf8_validate(value, -1, NULL);
}

/* "a=1,b=2", percent-encoded. */
static GStrv exporter_pairs(struct setting list, bool (*is_valid)(const char *, const char *))
{
	g_auto(GStrv) items = g_strsplit(list.value ? list.value : "", ",", 0);
	GPtrArray *pairs = g_ptr_array_new();

	for (int i = 0; items[i]; i++) {
		g_auto(GStrv) halves = g_strsplit(g_strstrip(items[i]), "=", 2);
		char *name, *value;

		if (!*items[i])
			continue;
		name = g_uri_unescape_string(g_strstrip(halves[0]), NULL);
		value = halves[1] ? g_uri_unescape_string(g_strstrip(halves[1]), NULL) : NULL;
		g_ptr_array_add(pairs, name);
		g_ptr_array_add(pairs, value);
		if (!name || !*name || !value || !is_valid(name, value))
			say_usage_error("%s: item %d is not NAME=VALUE in percent-encoded text",
					list.name, i + 1);
	}
	g_ptr_array_add(pairs, NULL);
	return (GStrv)g_ptr_array_free(pairs, false);
}

static u64 exporter_duration_ns(struct setting setting, guint64 ms, guint least_ms)
{
	if (setting.value &&
	    !g_ascii_string_to_unsigned(setting.value, 10, least_ms, G_MAXINT32, &ms, NULL))
		say_usage_error("%s: \"%s\" is not a number of milliseconds, from %u", setting.name,
				setting.value, least_ms);
	return ms * NS_PER_MS;
}

static void exporter_check_protocol(void)
{
	const struct setting protocol = SETTING("PROTOCOL");

	/* A receiver of JSON takes protobuf on the same port. */
	if (protocol.value && !exporter_is(protocol, "http/protobuf") &&
	    !exporter_is(protocol, "http/json"))
		say_usage_error("%s is \"%s\", but gcbpf sends http/protobuf; give the receiver's "
				"HTTP address to --otlp, or add --otlp none",
				protocol.name, protocol.value);
}

static void exporter_note_temporality(void)
{
	const struct setting wish =
		exporter_variable("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE");

	if (wish.value && !exporter_is(wish, "cumulative"))
		say_error("%s is \"%s\", but gcbpf's sums are always cumulative", wish.name,
			  wish.value);
}

static void exporter_take_variables(struct exporter *exporter)
{
	const struct setting compression = SETTING("COMPRESSION"), key = SETTING("CLIENT_KEY"),
			     certificate = SETTING("CLIENT_CERTIFICATE"),
			     service = exporter_variable("OTEL_SERVICE_NAME");

	exporter->compresses = !compression.value || exporter_is(compression, "gzip");
	if (!exporter->compresses && !exporter_is(compression, "none"))
		say_usage_error("%s: \"%s\" is not gzip or none", compression.name,
				compression.value);
	if (!key.value != !certificate.value)
		say_usage_error("set both %s and %s, or neither", certificate.name, key.name);
	if (service.value && !g_utf8_validate(service.value, -1, NULL))
		say_usage_error("%s is not UTF-8", service.name);
	exporter->service_name = service.value;
	exporter->trusted_file = SETTING("CERTIFICATE").value;
	exporter->certificate_file = certificate.value;
	exporter->key_file = key.value;
	exporter->headers = exporter_pairs(SETTING("HEADERS"), exporter_is_header);
	exporter->attributes = exporter_pairs(exporter_variable("OTEL_RESOURCE_ATTRIBUTES"),
					      exporter_is_attribute);
	exporter->interval_ns =
		exporter_duration_ns(exporter_variable("OTEL_METRIC_EXPORT_INTERVAL"),
				     DEFAULT_INTERVAL_MS, LEAST_INTERVAL_MS);
	exporter->timeout_ns = exporter_duration_ns(SETTING("TIMEOUT"), DEFAULT_TIMEOUT_MS, 0);
	if (!exporter->timeout_ns) /* which stands for no limit */
		exporter->timeout_ns = G_MAXINT32 * NS_PER_MS;
}

struct exporter *exporter_new(const char *option)
{
	const struct setting url =
		option ? (struct setting){"--otlp", option} : SETTING("ENDPOINT");
	struct exporter exporter = {0};

	if (option ? !strcmp(option, "none") : !url.value || exporter_is_turned_off())
		return NULL;
	if (!option)
		exporter_check_protocol();
	exporter_take_url(&exporter, url, strstr(url.name, "_METRICS_"));
	exporter_take_variables(&exporter);
	exporter_note_temporality();
	return g_memdup2(&exporter, sizeof(exporter));
}

void exporter_free(struct exporter *exporter)
{
	g_free(exporter->name);
	g_free(exporter->host);
	g_free(exporter->authority);
	g_free(exporter->path_and_query);
	g_strfreev(exporter->headers);
	g_strfreev(exporter->attributes);
	g_free(exporter);
}
