/* The buckets and waits of OTLP. tests/fleet/test_otlp.py has the wire format and the retries. */
#include <math.h>
#include <otlp.pb-c.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "otlp/payload.h"
#include "otlp/post.h"

static void test_retry_after(void **state)
{
	const time_t now = 784111700; /* 77 s before the dates */
	static const struct {
		const char *header;
		u64 seconds;
	} cases[] = {
		{"120", 120},
		{"99999999999999999999999", 3600},
		{"Sun, 06 Nov 1994 08:49:37 GMT", 77},
		{"Sunday, 06-Nov-94 08:49:37 GMT", 77},
		{"Sun Nov  6 08:49:37 1994", 77},
		{"Sun, 06 Nov 1994 08:00:00 GMT", 0},
		{"-5", 0},
		{"1.5", 0},
		{"soon", 0},
		{"", 0},
		{NULL, 0},
	};

	(void)state;
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_int_equal(post_retry_after_ns(cases[i].header, now),
				 cases[i].seconds * NS_PER_SECOND);
}

static void *unpack(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData packed)
{
	void *message = protobuf_c_message_unpack(type, NULL, packed.len, packed.data);

	assert_non_null(message);
	return message;
}

/* Those of the first metric of the first resource. */
static Otlp__Histograms *first_histograms(GBytes *bytes)
{
	Otlp__Request *request = unpack(&otlp__request__descriptor,
					(ProtobufCBinaryData){g_bytes_get_size(bytes),
							      (u8 *)g_bytes_get_data(bytes, NULL)});
	Otlp__ScopeMetrics *scope =
		unpack(&otlp__scope_metrics__descriptor, request->resources[0]->scope_metrics);
	Otlp__Histograms *histograms =
		unpack(&otlp__histograms__descriptor, scope->metrics[0]->exponential_histogram);

	otlp__scope_metrics__free_unpacked(scope, NULL);
	otlp__request__free_unpacked(request, NULL);
	return histograms;
}

/* Bucket i holds what is above 2^(i/32) seconds, up to and including 2^((i+1)/32). */
static void assert_buckets_hold(const u64 *durations_ns, size_t count)
{
	g_autoptr(GPtrArray) list = g_ptr_array_new(), requests = NULL;
	struct service service = {.key = ""};
	Otlp__Histograms *histograms;
	Otlp__Buckets *buckets;

	for (size_t i = 0; i < count; i++)
		stats_add(&service.timings[SPAN_PAUSE], durations_ns[i]);
	g_ptr_array_add(list, &service);
	requests = payload_render(&(struct exporter){.attributes = (char *[]){NULL}},
				  &(struct services){.list = list}, &(struct snapshot){0});
	histograms = first_histograms(requests->pdata[0]);
	buckets = histograms->points[0]->positive;
	for (size_t i = 0; i < count; i++) {
		long index = lroundl(ceill(log2l(durations_ns[i] / 1e9L) * 32)) - 1;

		assert_in_range(index - buckets->offset, 0, buckets->n_counts - 1);
		buckets->counts[index - buckets->offset]--;
	}
	for (size_t i = 0; i < buckets->n_counts; i++)
		assert_int_equal(buckets->counts[i], 0);
	otlp__histograms__free_unpacked(histograms, NULL);
	stats_clear(&service.timings[SPAN_PAUSE]);
}

static void test_each_duration_is_in_its_bucket(void **state)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(5);
	u64 durations_ns[50] = {NS_PER_SECOND, NS_PER_SECOND + 1, NS_PER_SECOND / 2, 1};

	(void)state;
	assert_buckets_hold(durations_ns, 4);
	for (size_t round = 0; round < 200; round++) {
		const size_t count = 1 + round % G_N_ELEMENTS(durations_ns);

		for (size_t i = 0; i < count; i++)
			durations_ns[i] = (u64)exp2(g_rand_double_range(random, 0, 42));
		assert_buckets_hold(durations_ns, count);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_retry_after),
		cmocka_unit_test(test_each_duration_is_in_its_bucket),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
