#include "otlp/payload.h"

#include <otlp.pb-c.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "serve/metrics.h"

#ifdef __aarch64__
#define HOST_ARCH "arm64"
#else
#define HOST_ARCH "amd64"
#endif

struct payload {
	const struct exporter *exporter;
	char host[TEXT_SIZE];
	u64 start_ns, time_ns;
	struct family family;
	GByteArray *points, *metrics, *resource, *request; /* each is packed into the next */
	GHashTable *keys;				   /* those that the resource has */
	GPtrArray *requests;
};

struct attributes {
	size_t count;
	Otlp__Attribute items[EXPOSITION_LABELS], *pointers[EXPOSITION_LABELS];
	Otlp__Value values[EXPOSITION_LABELS];
};

/* OpenTelemetry's names for labels. The first that a service has counts. */
static const struct {
	const char *label, *key;
} conventions[] = {
	{"service", "service.name"},	     {"command", "service.name"},
	{"namespace", "k8s.namespace.name"}, {"pod", "k8s.pod.name"},
	{"pod_id", "k8s.pod.uid"},	     {"container", "k8s.container.name"},
	{"container_id", "container.id"},    {"runtime", "process.runtime.name"},
};

static const struct {
	const char *ending, *unit;
} units[] = {
	{"_seconds", "s"},	{"_seconds_total", "s"},       {"_bytes", "By"},
	{"_bytes_total", "By"}, {"_bytes_per_second", "By/s"}, {"_ratio", "1"},
};

static void payload_pack(GByteArray *out, const ProtobufCMessage *message)
{
	guint at = out->len;

	g_byte_array_set_size(out, at + protobuf_c_message_get_packed_size(message));
	protobuf_c_message_pack(message, out->data + at);
}

/* Empties it. What it held stays valid until it is next written. */
static ProtobufCBinaryData payload_take(GByteArray *packed)
{
	const ProtobufCBinaryData data = {packed->len, packed->data};

	packed->len = 0;
	return data;
}

static void payload_list(struct attributes *list, const char *const *pairs)
{
	for (; pairs && *pairs; pairs += 2, list->count++) {
		Otlp__Attribute *item = list->pointers[list->count] = &list->items[list->count];

		otlp__attribute__init(item);
		otlp__value__init(item->value = &list->values[list->count]);
		item->key = (char *)pairs[0];
		item->value->text = (char *)pairs[1];
	}
}

static void payload_add(void *context, char *const *labels, const char *const *more, double value)
{
	Otlp__NumberPoint point = OTLP__NUMBER_POINT__INIT, *only = &point;
	Otlp__Numbers numbers = OTLP__NUMBERS__INIT;
	struct payload *payload = context;
	struct attributes list = {0};

	payload_list(&list, (const char *const *)labels);
	payload_list(&list, more);
	point.n_attributes = list.count;
	point.attributes = list.pointers;
	point.has_start_ns = payload->family.type == METRIC_COUNTER;
	point.start_ns = payload->start_ns;
	point.time_ns = payload->time_ns;
	point.value = value;
	numbers.n_points = 1;
	numbers.points = &only;
	payload_pack(payload->points, &numbers.base);
}

static void payload_add_histogram(void *context, char *const *labels, const struct stats *stats)
{
	Otlp__HistogramPoint point = OTLP__HISTOGRAM_POINT__INIT, *only = &point;
	Otlp__Histograms histograms = OTLP__HISTOGRAMS__INIT;
	Otlp__Buckets buckets = OTLP__BUCKETS__INIT;
	struct payload *payload = context;
	struct attributes list = {0};
	u32 first = 0, end = stats->length;

	while (first < end && !stats->counts[first])
		first++;
	while (first < end && !stats->counts[end - 1])
		end--;
	/* OTLP numbers a bucket by its lower bound, and bucket.h by its upper one. */
	buckets.offset = (int)(stats->first + first) - BUCKET_ONE_SECOND - 1;
	buckets.n_counts = end - first;
	buckets.counts = first < end ? (uint64_t *)stats->counts + first : NULL;
	payload_list(&list, (const char *const *)labels);
	point.n_attributes = list.count;
	point.attributes = list.pointers;
	point.start_ns = payload->start_ns;
	point.time_ns = payload->time_ns;
	point.count = stats->count;
	point.sum = (double)stats->sum_ns / NS_PER_SECOND;
	point.scale = BUCKET_SCHEMA;
	point.positive = first < end ? &buckets : NULL;
	point.has_min = point.has_max = stats->count != 0;
	point.min = (double)stats->min_ns / NS_PER_SECOND;
	point.max = (double)stats->max_ns / NS_PER_SECOND;
	histograms.n_points = 1;
	histograms.points = &only;
	payload_pack(payload->points, &histograms.base);
}

static void payload_end_family(struct payload *payload)
{
	Otlp__Metric metric = OTLP__METRIC__INIT, *only = &metric;
	Otlp__Aggregation aggregation = OTLP__AGGREGATION__INIT;
	Otlp__ScopeMetrics metrics = OTLP__SCOPE_METRICS__INIT;
	const struct family *family = &payload->family;

	if (!payload->points->len)
		return;
	metric.name = (char *)family->name;
	metric.description = (char *)family->help;
	for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
		if (g_str_has_suffix(family->name, units[i].ending))
			metric.unit = (char *)units[i].unit;
	metric.has_gauge = family->type == METRIC_GAUGE;
	metric.has_sum = family->type == METRIC_COUNTER;
	metric.has_exponential_histogram = family->type == METRIC_HISTOGRAM;
	aggregation.temporality = OTLP__TEMPORALITY__CUMULATIVE;
	aggregation.has_is_monotonic = aggregation.is_monotonic = metric.has_sum;
	if (!metric.has_gauge)
		payload_pack(payload->points, &aggregation.base);
	metric.gauge = metric.sum = metric.exponential_histogram = payload_take(payload->points);
	metrics.n_metrics = 1;
	metrics.metrics = &only;
	payload_pack(payload->metrics, &metrics.base);
}

static void payload_begin_family(void *context, const struct family *family)
{
	struct payload *payload = context;

	payload_end_family(payload);
	payload->family = *family;
}

/* Gives the resource an attribute, unless it has that one or `value` is NULL. */
static void payload_describe(struct payload *payload, const char *key, const char *value)
{
	Otlp__Resource resource = OTLP__RESOURCE__INIT;
	struct attributes list = {0};

	if (!value || !g_hash_table_add(payload->keys, (char *)key))
		return;
	payload_list(&list, (const char *const[]){key, value, NULL});
	resource.n_attributes = list.count;
	resource.attributes = list.pointers;
	payload_pack(payload->resource, &resource.base);
}

/* Of a name that is given twice, the last value counts. */
static const char *payload_find(char *const *pairs, const char *name)
{
	const char *value = NULL;

	for (; *pairs; pairs += 2)
		if (!strcmp(*pairs, name))
			value = pairs[1];
	return value;
}

/* Receivers tell series apart by this, so no other service or run of gcbpf may share it. */
static void payload_describe_instance(struct payload *payload, const char *key, u64 run_start_ns)
{
	g_autofree char *unique =
		g_strdup_printf("%d %" G_GUINT64_FORMAT " %s", getpid(), run_start_ns, key);
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, unique, -1);
	const char *host = payload_find(payload->exporter->attributes, "host.name");
	g_autofree char *id = g_strdup_printf("%s/%.12s", host ? host : payload->host, digest);

	payload_describe(payload, "service.instance.id", id);
}

static void payload_end_request(struct payload *payload)
{
	const ProtobufCBinaryData request = payload_take(payload->request);

	if (request.len)
		g_ptr_array_add(payload->requests, g_bytes_new(request.data, request.len));
}

static void payload_describe_as_asked(struct payload *payload)
{
	char *const *pairs = payload->exporter->attributes;

	for (char *const *key = pairs; *key; key += 2)
		payload_describe(payload, *key, payload_find(pairs, *key));
}

static void payload_end_resource(struct payload *payload)
{
	Otlp__ResourceMetrics resource = OTLP__RESOURCE_METRICS__INIT, *only = &resource;
	Otlp__ScopeMetrics metrics = OTLP__SCOPE_METRICS__INIT;
	Otlp__Request request = OTLP__REQUEST__INIT;
	Otlp__Scope scope = OTLP__SCOPE__INIT;

	payload_describe(payload, "host.name", payload->host);
	payload_describe(payload, "host.arch", HOST_ARCH);
	payload_describe(payload, "os.type", "linux");
	g_hash_table_remove_all(payload->keys);
	payload_end_family(payload);
	scope.name = "gcbpf";
	scope.version = GCBPF_VERSION;
	metrics.scope = &scope;
	payload_pack(payload->metrics, &metrics.base);
	resource.resource = payload_take(payload->resource);
	resource.scope_metrics = payload_take(payload->metrics);
	request.n_resources = 1;
	request.resources = &only;
	payload_pack(payload->request, &request.base);
	if (payload->request->len >= PAYLOAD_REQUEST_BYTES)
		payload_end_request(payload);
}

GPtrArray *payload_render(const struct exporter *exporter, const struct services *services,
			  const struct snapshot *snapshot)
{
	g_autoptr(GByteArray) points = g_byte_array_new(), metrics = g_byte_array_new(),
			      resource = g_byte_array_new(), request = g_byte_array_new();
	g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
	struct payload payload = {
		.exporter = exporter,
		.time_ns = snapshot->start_ns + snapshot->clock_step_ns + snapshot->elapsed_ns,
		.points = points,
		.metrics = metrics,
		.resource = resource,
		.request = request,
		.keys = keys,
		.requests = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
	};
	struct exposition *out = exposition_new_relay(&(struct relay){
		&payload, payload_begin_family, payload_add, payload_add_histogram});

	text_clean_into(payload.host, sizeof(payload.host), g_get_host_name(), TEXT_SIZE);
	array_for_each(struct service, service, services->list) {
		payload.start_ns = MIN(service->since_ns, payload.time_ns);
		for (size_t i = 0; i < G_N_ELEMENTS(conventions); i++)
			payload_describe(&payload, conventions[i].key,
					 payload_find(service->labels, conventions[i].label));
		payload_describe_instance(&payload, service->key, snapshot->start_ns);
		payload_describe_as_asked(&payload);
		metrics_write_service(out, service);
		payload_end_resource(&payload);
	}
	payload.start_ns = MIN(snapshot->start_ns, payload.time_ns);
	payload_describe(&payload, "service.name", exporter->service_name);
	payload_describe_as_asked(&payload);
	payload_describe(&payload, "service.name", "gcbpf");
	payload_describe_instance(&payload, "", snapshot->start_ns);
	metrics_write_own(out, services);
	payload_end_resource(&payload);
	payload_end_request(&payload);
	g_bytes_unref(exposition_finish(out));
	return payload.requests;
}
